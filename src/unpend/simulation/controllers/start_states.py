"""The state in which each kind of controller finds itself after a change, from which the play goes on."""

from collections.abc import Collection, Iterator

from unpend.cluster.cluster import Cluster
from unpend.model.documents import normalize_document, to_document
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.objects.workloads import DaemonSet, Deployment, Job, PodController, StatefulSet
from unpend.model.patches import value_at
from unpend.model.selectors import parse_int64
from unpend.simulation import binding
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers import daemon_sets, pod_templates
from unpend.simulation.controllers.replica_counts import count_missing_pods
from unpend.simulation.fix_target import FixTarget, RawObject, read_deployment_template
from unpend.simulation.pinning import pinned_node_of
from unpend.simulation.state import RolloutLimits, RolloutState

MAX_SIMULATED_REPLICAS = 1000


def build_start_states(
    unit: FixTarget, cluster: Cluster, subject: PodController | Pod, *, recreated: bool, deleted: Collection[Pod]
) -> Iterator[RolloutState]:
    """Several if they are independent of each other. Raises RefusedError if the new pods would not be admitted."""
    state = RolloutState(cluster.without_nominations_of(unit.unscheduled_pods))
    if isinstance(subject, Pod):
        if not recreated:
            yield state._replace(pending=(subject,))
        else:
            yield state.with_pod_deleted(unit.unscheduled_pods[0])._replace(
                not_created=(unit.build_recreated_pod(cluster, subject),)
            )
        return
    changed = subject.spec.template != unit.subject.spec.template if isinstance(unit.subject, PodController) else False
    template = value_at(to_document(subject), unit.template_path) if changed else None
    template = None if template == unit.template else template
    if max(subject.spec.replicas, subject.spec.parallelism) > MAX_SIMULATED_REPLICAS:
        raise AdmissionError(f"more than {MAX_SIMULATED_REPLICAS} replicas are not simulated")
    if isinstance(subject, Deployment):
        yield _deployment(unit, state, subject, template)
    elif isinstance(subject, StatefulSet):
        yield _stateful_set(unit, state, subject, template, deleted)
    elif isinstance(subject, DaemonSet):
        yield from _daemon_set(unit, state, subject, template, deleted)
    else:
        yield _flat(unit, state, subject, template, unit.pods if recreated and isinstance(subject, Job) else deleted)


def _new_pod(unit: FixTarget, state: RolloutState, template: RawObject | None, observed: Pod | None = None) -> Pod:
    observed = observed or unit.observed_pod
    if template is None and observed:
        return binding.build_replacement_pod(observed)
    return unit.build_pod(state.cluster, template or unit.template, observed)


def _all_deleted(state: RolloutState, pods: Collection[Pod]) -> RolloutState:
    for pod in pods:
        state = state.with_pod_deleted(pod)
    return state


def _flat(
    unit: FixTarget, state: RolloutState, subject: PodController, template: RawObject | None, deleted: Collection[Pod]
) -> RolloutState:
    """A Job or a ReplicaSet: pods are made from the template, and never updated."""
    gone = [pod for pod in unit.pods if pod in deleted]
    number = len(gone) + count_missing_pods(unit.cluster, subject)
    new = (_new_pod(unit, state, template),) * number if number else ()
    return _all_deleted(state, gone)._replace(
        pending=tuple(p for p in unit.unscheduled_pods if p not in gone), not_created=new
    )


def _deployment(unit: FixTarget, state: RolloutState, subject: Deployment, template: RawObject | None) -> RolloutState:
    if template and subject.spec.paused:
        raise AdmissionError("the Deployment is paused, so a change of its template starts no rollout")
    # A template that is changed back to an earlier one takes up that revision's ReplicaSet again.
    matching = (
        (one for one in unit.replica_sets[1:] if read_deployment_template(one) == normalize_document(template))
        if template
        else iter(unit.replica_sets)
    )
    target = next(matching, None)
    current = unit.pods_owned_by(target) if target else []
    older = [pod for pod in unit.pods if pod not in current]
    number = max(subject.spec.replicas - len(current), 0)
    new = (
        [binding.build_replacement_pod(current[0]) if current else _new_pod(unit, state, template)] * number
        if number
        else []
    )
    waiting = tuple(pod for pod in current if not pod.spec.node_name)
    state = state._replace(pending=waiting, not_created=tuple(new), available_count=len(current) - len(waiting))
    if subject.spec.strategy.type == "Recreate":
        return _all_deleted(state, older)
    never_made = sum(
        max(one.spec.replicas - len(unit.pods_owned_by(one)), 0) for one in unit.replica_sets if one is not target
    )
    unavailable = [pod for pod in older if not pod.is_ready]
    return state._replace(
        limits=RolloutLimits.from_deployment(subject),
        old_available=tuple(pod for pod in older if pod.is_ready),
        old_unavailable=(*[None] * min(never_made, MAX_SIMULATED_REPLICAS), *unavailable),
        competing_pods=tuple(pod for pod in unavailable if not pod.spec.node_name),
    )


def _stateful_set(
    unit: FixTarget, state: RolloutState, subject: StatefulSet, template: RawObject | None, deleted: Collection[Pod]
) -> RolloutState:
    strategy, first = subject.spec.update_strategy, subject.spec.ordinals.start
    partition = first + (strategy.rolling_update.partition if strategy.rolling_update else 0)
    by_ordinal = {parse_int64(pod.name.rpartition("-")[2]): pod for pod in unit.pods}
    updated, kept = _new_pod(unit, state, template), _new_pod(unit, state, None)
    pending, uncreated, replacements, claims = [], [], [], []
    for ordinal in range(first, first + subject.spec.replicas):
        pod = by_ordinal.get(ordinal)
        new = pod_templates.build_stateful_set_pod(updated if ordinal >= partition else kept, subject, ordinal)
        if template and ordinal < partition and pod in deleted:
            raise AdmissionError(f"its rollout's partition of {partition - first} keeps {new.name} on the old template")
        if pod is None or pod in deleted:
            uncreated.append(new)
            state = state.with_pod_deleted(pod)
        elif not pod.spec.node_name:
            pending.append(pod)
        elif template and ordinal >= partition and strategy.type != "OnDelete":
            replacements.append((pod, new))
        if pod is None or not pod.spec.node_name:
            claims += pod_templates.build_stateful_set_claims(state.cluster, subject, ordinal)
    missing = [one for one in claims if not state.cluster.get(PersistentVolumeClaim, one.name, one.namespace)]
    return state._replace(
        cluster=state.cluster.with_objects(missing),
        pending=tuple(pending),
        not_created=tuple(uncreated),
        replacements=tuple(reversed(replacements)),
    )


def _daemon_set(
    unit: FixTarget, state: RolloutState, subject: DaemonSet, template: RawObject | None, deleted: Collection[Pod]
) -> Iterator[RolloutState]:
    """Each pod is pinned to its own node, so the running ones are replaced independently."""
    strategy = subject.spec.update_strategy
    rolling = template is not None and strategy.type != "OnDelete"
    gone = [pod for pod in unit.unscheduled_pods if rolling or pod in deleted]
    new = tuple(_new_pod(unit, state, template, pod) for pod in gone) + _absent_daemons(unit, state, template)
    yield _all_deleted(state, gone)._replace(
        pending=tuple(p for p in unit.unscheduled_pods if p not in gone), not_created=new
    )
    surges = daemon_sets.has_max_surge(subject)
    for pod in unit.pods if rolling else ():
        if pod.spec.node_name:
            yield (state if surges else state.with_pod_deleted(pod))._replace(
                not_created=(_new_pod(unit, state, template, pod),)
            )


def _absent_daemons(unit: FixTarget, state: RolloutState, template: RawObject | None) -> tuple[Pod, ...]:
    """Those that a quota has kept from being created, and those for nodes that the changes have made eligible."""
    nodes, written = state.cluster.nodes, template or unit.template
    eligible = daemon_sets.find_daemon_nodes(
        pod_templates.build_pod_from_template(state.cluster, written, unit.subject.namespace, "new", unit.observed_pod),
        nodes,
    )
    served = {pod.spec.node_name or pinned_node_of(pod) for pod in unit.pods}
    return tuple(
        daemon_sets.build_daemon_pod(_new_pod(unit, state, template), name)
        for name in nodes.names_of(eligible)
        if name not in served
    )
