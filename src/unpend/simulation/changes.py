"""Lays a list of changes over the cluster, and plays out what the controllers and the scheduler then do."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, to_node_set, union
from unpend.model.documents import from_document, to_document, with_patch
from unpend.model.fixes import Change
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.meta import ApiObject
from unpend.model.objects.nodes import ZONE_LABEL, Node
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import NO_PROVISIONER, PersistentVolumeClaim, StorageClass
from unpend.model.objects.workloads import PodController
from unpend.model.patches import PatchError
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.scheduling.scheduler import Scheduler
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.simulation import binding
from unpend.simulation.admission import disruption_budgets, quotas
from unpend.simulation.admission.errors import AdmissionError, MissingClassError
from unpend.simulation.controllers import pod_templates
from unpend.simulation.controllers.start_states import build_start_states
from unpend.simulation.explore import SimulationResult, explore
from unpend.simulation.fix_target import FixTarget
from unpend.simulation.new_nodes import with_joined_nodes
from unpend.simulation.state import RolloutState

POD_DELETION_COST_ANNOTATION = "controller.kubernetes.io/pod-deletion-cost"
_SOME_TIME = datetime.min.replace(tzinfo=UTC)


def simulate_changes(
    scheduler: Scheduler, unit: FixTarget, changes: Sequence[Change], most_states: int
) -> SimulationResult:
    """The first bad ending, or else the good one of the unit's waiting pods."""
    try:
        world = _World(unit, changes)
        endings = (explore(state, scheduler.schedule, most_states) for state in world.states(scheduler))
        main = next(endings)
        return next((ending for ending in endings if not ending.succeeded), main) if main.succeeded else main
    except MissingClassError as error:
        return SimulationResult(RolloutState(unit.cluster, admission_error=error), failure_reason=str(error))
    except (AdmissionError, PatchError, msgspec.ValidationError) as error:
        return SimulationResult(RolloutState(unit.cluster), failure_reason=str(error))


class _World:
    """The cluster just after the changes."""

    def __init__(self, unit: FixTarget, changes: Sequence[Change]) -> None:
        self._unit, self._base = unit, unit.cluster
        self._stored: dict[tuple[str, str, str], ApiObject] = {}
        self._recreated: set[tuple[str, str, str]] = set()
        self._deleted: list[ApiObject] = []
        self._evicted: list[Pod] = []
        for change in changes:
            self._lay(change)
        if obstacle := disruption_budgets.explain_blocked_eviction(self._base, self._evicted):
            raise AdmissionError(obstacle)
        objects = [one for one in self._stored.values() if not isinstance(one, (Pod, PodController))]
        nodes = [one for one in objects if isinstance(one, Node)]
        new = [one for one in nodes if one.name not in self._base.nodes.position]
        cluster = with_joined_nodes(self._base, new) if new else self._base
        gone = [one for one in self._deleted if not isinstance(one, Pod)]
        self._cluster = cluster.with_objects([one for one in objects if one not in new], gone)
        self._opened = union(self._cluster.nodes.named(one.name) for one in nodes)
        # A Deployment that is scaled down deletes the pods that were marked as cheapest.
        marked = (
            one
            for one in self._stored.values()
            if isinstance(one, Pod) and POD_DELETION_COST_ANNOTATION in one.metadata.annotations
        )
        self._scaled_away = [
            pod for one in marked if one.spec.node_name and (pod := self._base.get(Pod, one.name, one.namespace))
        ]

    def _lay(self, change: Change) -> None:
        named = change.object
        if (
            named.kind not in REQUIRED_KINDS
            or change.action == "restart"
            or (change.action == "assume" and named.kind != "Node")
        ):
            return
        kind, key = REQUIRED_KINDS[named.kind].type, (named.kind, named.namespace or "", named.name)
        if change.manifest:
            self._stored[key] = from_document(change.manifest, kind)
            return
        subject = self._unit.subject
        found = self._stored.get(key) or (subject if _key(subject) == key else self._base.get(kind, named.name, key[1]))
        if found is None:
            raise AdmissionError(f"{named} is not known")
        if change.action == "evict" and isinstance(found, Pod):
            self._evicted.append(found)
        elif change.action == "delete":
            self._deleted.append(found)
        else:
            found = with_patch(found, change.patch or ())
            if change.action == "recreate":
                self._recreated.add(key)
                if isinstance(found, PersistentVolumeClaim):
                    found = pod_templates.build_claim(self._base, found.name, found.namespace, found.spec)
            self._stored[key] = found

    def states(self, scheduler: Scheduler) -> Iterator[RolloutState]:
        """The unit's own first. Then those of other workloads whose templates change, as a shared Helm value may."""
        cluster = self._cluster
        if self._evicted or self._scaled_away:
            leaving = [
                replace(pod, metadata=replace(pod.metadata, deletion_timestamp=_SOME_TIME)) for pod in self._evicted
            ]
            cluster = cluster.with_pods(leaving, self._evicted + self._scaled_away)
        else:
            leaving = []
        displaced = tuple(map(binding.build_replacement_pod, self._evicted))
        for position, pod in enumerate(displaced):
            quotas.check_quotas(cluster, pod, displaced[:position])
        for position, state in enumerate(self._beginnings(self._unit, cluster)):
            if position == 0:
                state = state._replace(evicted=tuple(leaving), displaced=displaced)  # noqa: PLW2901
                yield from _with_volumes(with_ephemeral_claims(self._with_rivals(scheduler, state)), self._base)
            else:
                yield state
        for other in self._stored.values():
            before = self._base.get(type(other), other.name, other.namespace)
            if before is not self._unit.subject and isinstance(before, PodController) and _rolls(before, other):
                yield from self._beginnings(FixTarget(self._base, before), cluster)

    def _beginnings(self, unit: FixTarget, cluster: Cluster) -> Iterator[RolloutState]:
        subject = self._stored.get(_key(unit.subject), unit.subject)
        deleted = [one for one in self._deleted if isinstance(one, Pod)]
        if isinstance(subject, (Pod, PodController)):
            yield from build_start_states(
                unit, cluster, subject, recreated=_key(subject) in self._recreated, deleted=deleted
            )

    def _with_rivals(self, scheduler: Scheduler, state: RolloutState) -> RolloutState:
        """Any waiting pod may be first to a node that the changes open, or on which they make room."""
        going = (
            *self._evicted,
            *self._scaled_away,
            *state.old_available,
            *state.deleted,
            *(old for old, _ in state.replacements),
        )
        position = self._base.nodes.position
        freed = to_node_set(position[pod.spec.node_name] for pod in going if pod.spec.node_name in position)
        if not freed | self._opened:
            return state._replace(competing_pods=())

        def fits_there(pod: Pod) -> bool:
            judgement = scheduler.schedule(pod, state.cluster) if self._opened else None
            return bool(judgement and (judgement.feasible_nodes or self._opened & _curable(state.cluster, judgement)))

        others = (
            pod
            for pod, curable in _contenders(scheduler)
            if pod not in self._unit.unscheduled_pods and (curable & freed or fits_there(pod))
        )
        return state._replace(competing_pods=(*state.competing_pods, *others))


def _contenders(scheduler: Scheduler) -> Iterator[tuple[Pod, NodeSet]]:
    """Each pod that fits nowhere now, and the nodes on which only other pods are in its way."""
    for pod in scheduler.unschedulable_pods:
        if judgement := scheduler.schedule(pod):
            yield pod, scheduler.cluster.cached(_curable, judgement)


def _curable(cluster: Cluster, judgement: ScheduleResult) -> NodeSet:
    return cluster.nodes.all & ~union(
        one.nodes for one in judgement.filter_result.failures if not one.blocker.RESOLVABLE
    )


def _rolls(before: PodController, after: ApiObject) -> bool:
    return isinstance(after, PodController) and to_document(before)["spec"].get("template") != to_document(after)[
        "spec"
    ].get("template")


def _key(one: ApiObject) -> tuple[str, str, str]:
    return one.kind, one.namespace, one.name


def with_ephemeral_claims(state: RolloutState) -> RolloutState:
    claims: list[PersistentVolumeClaim] = []

    def equipped(pod: Pod) -> Pod:
        if not any(volume.ephemeral for volume in pod.spec.volumes):
            return pod
        pod, own = pod_templates.build_pod_with_ephemeral_claims(state.cluster, pod, f"{pod.name}-new-{len(claims)}")
        claims.extend(own)
        return pod

    uncreated = tuple(map(equipped, state.not_created))
    replacements = tuple((old, equipped(new)) for old, new in state.replacements)
    return state._replace(cluster=state.cluster.with_objects(claims), not_created=uncreated, replacements=replacements)


def _with_volumes(state: RolloutState, base: Cluster) -> Iterator[RolloutState]:
    """A new claim of an Immediate class gets its volume in a zone that nobody chooses, so each zone is tried."""
    cluster = state.cluster
    pods = (*state.pending, *state.not_created, *(new for _, new in state.replacements))
    uses = (use for pod in pods for use in list_pod_claims(cluster, pod))
    new = {
        use.name: use.claim
        for use in uses
        if use.claim and use.storage_class and use.storage_class.provisioner != NO_PROVISIONER
        if not use.waits_for_first_consumer and not use.claim.spec.volume_name
        if use.claim is not base.get(PersistentVolumeClaim, use.name, use.claim.namespace)
        or not base.get(StorageClass, use.claim.class_name)
    }
    if not new:
        yield state
        return
    zones = sorted(cluster.nodes.by_label(ZONE_LABEL).domains)
    if len(zones) > 1 and any(len(new.keys() & pod.claim_names) > 1 for pod in pods):
        raise AdmissionError("its new volumes might be made in different zones")
    for zone in zones or [""]:
        where = NodeSelector((NodeSelectorTerm((Requirement(ZONE_LABEL, "In", (zone,)),)),)) if zone else None
        made = [one for claim in new.values() for one in binding.provision_volume(claim, where)]
        yield state._replace(cluster=cluster.with_objects(made))
