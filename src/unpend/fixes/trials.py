"""Lays a list of changes over the cluster, and plays out what the controllers and the scheduler then do."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from unpend.admission import disruptions, placing, quotas, templates
from unpend.admission.plays import Ending, play
from unpend.admission.refusals import MissingClassError, RefusedError
from unpend.admission.rollouts import State
from unpend.diagnosis.setting import Setting
from unpend.fixes.beginnings import beginnings
from unpend.fixes.units import Unit
from unpend.model.changes import Change
from unpend.model.cluster import Cluster
from unpend.model.documents import document_of, patched, typed
from unpend.model.kinds import KINDS
from unpend.model.meta import Object
from unpend.model.node_sets import NodeSet, set_of, union
from unpend.model.nodes import ZONE, Node
from unpend.model.patches import PatchError
from unpend.model.pods import Pod
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from unpend.model.storage import NO_PROVISIONER, PersistentVolumeClaim, StorageClass
from unpend.model.workloads import Workload
from unpend.pools.templates import with_nodes
from unpend.scheduling.claims import claim_uses
from unpend.scheduling.engine import Judgement

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_SOME_TIME = datetime.min.replace(tzinfo=UTC)


def trial(setting: Setting, unit: Unit, changes: Sequence[Change], most_states: int) -> Ending:
    """The first bad ending, or else the good one of the unit's waiting pods."""
    try:
        world = _World(unit, changes)
        endings = (play(state, setting.judge, most_states) for state in world.states(setting))
        main = next(endings)
        return next((ending for ending in endings if not ending.good), main) if main.good else main
    except MissingClassError as error:
        return Ending(State(unit.cluster, refusal=error), obstacle=str(error))
    except (RefusedError, PatchError, msgspec.ValidationError) as error:
        return Ending(State(unit.cluster), obstacle=str(error))


class _World:
    """The cluster just after the changes."""

    def __init__(self, unit: Unit, changes: Sequence[Change]) -> None:
        self._unit, self._base = unit, unit.cluster
        self._stored: dict[tuple[str, str, str], Object] = {}
        self._recreated: set[tuple[str, str, str]] = set()
        self._deleted: list[Object] = []
        self._evicted: list[Pod] = []
        for change in changes:
            self._lay(change)
        if obstacle := disruptions.obstacle(self._base, self._evicted):
            raise RefusedError(obstacle)
        objects = [one for one in self._stored.values() if not isinstance(one, (Pod, Workload))]
        nodes = [one for one in objects if isinstance(one, Node)]
        new = [one for one in nodes if one.name not in self._base.nodes.position]
        cluster = with_nodes(self._base, new) if new else self._base
        gone = [one for one in self._deleted if not isinstance(one, Pod)]
        self._cluster = cluster.with_objects([one for one in objects if one not in new], gone)
        self._opened = union(self._cluster.nodes.named(one.name) for one in nodes)
        # A Deployment that is scaled down deletes the pods that were marked as cheapest.
        marked = (
            one for one in self._stored.values() if isinstance(one, Pod) and DELETION_COST in one.metadata.annotations
        )
        self._scaled_away = [
            pod for one in marked if one.spec.node_name and (pod := self._base.get(Pod, one.name, one.namespace))
        ]

    def _lay(self, change: Change) -> None:
        named = change.object
        if (
            named.kind not in KINDS
            or change.action == "restart"
            or (change.action == "assume" and named.kind != "Node")
        ):
            return
        kind, key = KINDS[named.kind].type, (named.kind, named.namespace or "", named.name)
        if change.manifest:
            self._stored[key] = typed(change.manifest, kind)
            return
        subject = self._unit.subject
        found = self._stored.get(key) or (subject if _key(subject) == key else self._base.get(kind, named.name, key[1]))
        if found is None:
            raise RefusedError(f"{named} is not known")
        if change.action == "evict" and isinstance(found, Pod):
            self._evicted.append(found)
        elif change.action == "delete":
            self._deleted.append(found)
        else:
            found = patched(found, change.patch or ())
            if change.action == "recreate":
                self._recreated.add(key)
                if isinstance(found, PersistentVolumeClaim):
                    found = templates.new_claim(self._base, found.name, found.namespace, found.spec)
            self._stored[key] = found

    def states(self, setting: Setting) -> Iterator[State]:
        """The unit's own first. Then those of other workloads whose templates change, as a shared Helm value may."""
        cluster = self._cluster
        if self._evicted or self._scaled_away:
            leaving = [
                replace(pod, metadata=replace(pod.metadata, deletion_timestamp=_SOME_TIME)) for pod in self._evicted
            ]
            cluster = cluster.with_pods(leaving, self._evicted + self._scaled_away)
        else:
            leaving = []
        displaced = tuple(map(placing.unbound, self._evicted))
        for position, pod in enumerate(displaced):
            quotas.check(cluster, pod, displaced[:position])
        for position, state in enumerate(self._beginnings(self._unit, cluster)):
            if position == 0:
                state = state._replace(leaving=tuple(leaving), displaced=displaced)  # noqa: PLW2901
                yield from _with_volumes(with_ephemeral_claims(self._with_rivals(setting, state)), self._base)
            else:
                yield state
        for other in self._stored.values():
            before = self._base.get(type(other), other.name, other.namespace)
            if before is not self._unit.subject and isinstance(before, Workload) and _rolls(before, other):
                yield from self._beginnings(Unit(self._base, before), cluster)

    def _beginnings(self, unit: Unit, cluster: Cluster) -> Iterator[State]:
        subject = self._stored.get(_key(unit.subject), unit.subject)
        deleted = [one for one in self._deleted if isinstance(one, Pod)]
        if isinstance(subject, (Pod, Workload)):
            yield from beginnings(unit, cluster, subject, recreated=_key(subject) in self._recreated, deleted=deleted)

    def _with_rivals(self, setting: Setting, state: State) -> State:
        """Any waiting pod may be first to a node that the changes open, or on which they make room."""
        going = (
            *self._evicted,
            *self._scaled_away,
            *state.old,
            *state.deleted,
            *(old for old, _ in state.replacements),
        )
        position = self._base.nodes.position
        freed = set_of(position[pod.spec.node_name] for pod in going if pod.spec.node_name in position)
        if not freed | self._opened:
            return state._replace(rivals=())

        def fits_there(pod: Pod) -> bool:
            judgement = setting.judge(pod, state.cluster) if self._opened else None
            return bool(judgement and (judgement.feasible or self._opened & _curable(state.cluster, judgement)))

        others = (
            pod
            for pod, curable in _contenders(setting)
            if pod not in self._unit.waiting and (curable & freed or fits_there(pod))
        )
        return state._replace(rivals=(*state.rivals, *others))


def _contenders(setting: Setting) -> Iterator[tuple[Pod, NodeSet]]:
    """Each pod that fits nowhere now, and the nodes on which only other pods are in its way."""
    for pod in setting.unplaceable():
        if judgement := setting.judge(pod):
            yield pod, setting.cluster.derived(_curable, judgement)


def _curable(cluster: Cluster, judgement: Judgement) -> NodeSet:
    return cluster.nodes.all & ~union(one.nodes for one in judgement.result.failures if not one.blocker.CURABLE)


def _rolls(before: Workload, after: Object) -> bool:
    return isinstance(after, Workload) and document_of(before)["spec"].get("template") != document_of(after)[
        "spec"
    ].get("template")


def _key(one: Object) -> tuple[str, str, str]:
    return one.kind, one.namespace, one.name


def with_ephemeral_claims(state: State) -> State:
    claims: list[PersistentVolumeClaim] = []

    def equipped(pod: Pod) -> Pod:
        if not any(volume.ephemeral for volume in pod.spec.volumes):
            return pod
        pod, own = templates.with_own_claims(state.cluster, pod, f"{pod.name}-new-{len(claims)}")
        claims.extend(own)
        return pod

    uncreated = tuple(map(equipped, state.uncreated))
    replacements = tuple((old, equipped(new)) for old, new in state.replacements)
    return state._replace(cluster=state.cluster.with_objects(claims), uncreated=uncreated, replacements=replacements)


def _with_volumes(state: State, base: Cluster) -> Iterator[State]:
    """A new claim of an Immediate class gets its volume in a zone that nobody chooses, so each zone is tried."""
    cluster = state.cluster
    pods = (*state.pending, *state.uncreated, *(new for _, new in state.replacements))
    uses = (use for pod in pods for use in claim_uses(cluster, pod))
    new = {
        use.name: use.claim
        for use in uses
        if use.claim and use.storage_class and use.storage_class.provisioner != NO_PROVISIONER
        if not use.delayed and not use.claim.spec.volume_name
        if use.claim is not base.get(PersistentVolumeClaim, use.name, use.claim.namespace)
        or not base.get(StorageClass, use.claim.class_name)
    }
    if not new:
        yield state
        return
    zones = sorted(cluster.nodes.by_label(ZONE).domains)
    if len(zones) > 1 and any(len(new.keys() & pod.claim_names) > 1 for pod in pods):
        raise RefusedError("its new volumes might be made in different zones")
    for zone in zones or [""]:
        where = NodeSelector((NodeSelectorTerm((Requirement(ZONE, "In", (zone,)),)),)) if zone else None
        made = [one for claim in new.values() for one in placing.provisioned(claim, where)]
        yield state._replace(cluster=cluster.with_objects(made))
