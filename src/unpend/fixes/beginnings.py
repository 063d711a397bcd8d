"""The state in which each kind of controller finds itself after a change, from which the play goes on."""

from collections.abc import Collection, Iterator

from unpend.admission import daemons, placing, templates
from unpend.admission.refusals import RefusedError
from unpend.admission.rollouts import Pace, State
from unpend.diagnosis.intent import pinned_to
from unpend.diagnosis.uncreated import missing_pods
from unpend.fixes.units import Document, Unit, template_of
from unpend.model.cluster import Cluster
from unpend.model.documents import document_of, tidied
from unpend.model.patches import value_at
from unpend.model.pods import Pod
from unpend.model.selectors import integer
from unpend.model.storage import PersistentVolumeClaim
from unpend.model.workloads import DaemonSet, Deployment, Job, StatefulSet, Workload

MOST_PODS = 1000


def beginnings(
    unit: Unit, cluster: Cluster, subject: Workload | Pod, *, recreated: bool, deleted: Collection[Pod]
) -> Iterator[State]:
    """Several if they are independent of each other. Raises RefusedError if the new pods would not be admitted."""
    state = State(cluster.without_nominations_of(unit.waiting))
    if isinstance(subject, Pod):
        if not recreated:
            yield state._replace(pending=(subject,))
        else:
            yield state.without(unit.waiting[0])._replace(uncreated=(unit.recreated(cluster, subject),))
        return
    changed = subject.spec.template != unit.subject.spec.template if isinstance(unit.subject, Workload) else False
    template = value_at(document_of(subject), unit.template_path) if changed else None
    template = None if template == unit.template else template
    if max(subject.spec.replicas, subject.spec.parallelism) > MOST_PODS:
        raise RefusedError(f"more than {MOST_PODS} replicas are not simulated")
    if isinstance(subject, Deployment):
        yield _deployment(unit, state, subject, template)
    elif isinstance(subject, StatefulSet):
        yield _stateful_set(unit, state, subject, template, deleted)
    elif isinstance(subject, DaemonSet):
        yield from _daemon_set(unit, state, subject, template, deleted)
    else:
        yield _flat(unit, state, subject, template, unit.pods if recreated and isinstance(subject, Job) else deleted)


def _new_pod(unit: Unit, state: State, template: Document | None, observed: Pod | None = None) -> Pod:
    observed = observed or unit.observed
    if template is None and observed:
        return placing.unbound(observed)
    return unit.pod_from(state.cluster, template or unit.template, observed)


def _all_deleted(state: State, pods: Collection[Pod]) -> State:
    for pod in pods:
        state = state.without(pod)
    return state


def _flat(unit: Unit, state: State, subject: Workload, template: Document | None, deleted: Collection[Pod]) -> State:
    """A Job or a ReplicaSet: pods are made from the template, and never updated."""
    gone = [pod for pod in unit.pods if pod in deleted]
    number = len(gone) + missing_pods(unit.cluster, subject)
    new = (_new_pod(unit, state, template),) * number if number else ()
    return _all_deleted(state, gone)._replace(pending=tuple(p for p in unit.waiting if p not in gone), uncreated=new)


def _deployment(unit: Unit, state: State, subject: Deployment, template: Document | None) -> State:
    if template and subject.spec.paused:
        raise RefusedError("the Deployment is paused, so a change of its template starts no rollout")
    # A template that is changed back to an earlier one takes up that revision's ReplicaSet again.
    matching = (
        (one for one in unit.revisions[1:] if template_of(one) == tidied(template))
        if template
        else iter(unit.revisions)
    )
    target = next(matching, None)
    current = unit.pods_of(target) if target else []
    older = [pod for pod in unit.pods if pod not in current]
    number = max(subject.spec.replicas - len(current), 0)
    new = [placing.unbound(current[0]) if current else _new_pod(unit, state, template)] * number if number else []
    waiting = tuple(pod for pod in current if not pod.spec.node_name)
    state = state._replace(pending=waiting, uncreated=tuple(new), available=len(current) - len(waiting))
    if subject.spec.strategy.type == "Recreate":
        return _all_deleted(state, older)
    never_made = sum(max(one.spec.replicas - len(unit.pods_of(one)), 0) for one in unit.revisions if one is not target)
    unavailable = [pod for pod in older if not pod.ready]
    return state._replace(
        pace=Pace.of(subject),
        old=tuple(pod for pod in older if pod.ready),
        old_unavailable=(*[None] * min(never_made, MOST_PODS), *unavailable),
        rivals=tuple(pod for pod in unavailable if not pod.spec.node_name),
    )


def _stateful_set(
    unit: Unit, state: State, subject: StatefulSet, template: Document | None, deleted: Collection[Pod]
) -> State:
    strategy, first = subject.spec.update_strategy, subject.spec.ordinals.start
    partition = first + (strategy.rolling_update.partition if strategy.rolling_update else 0)
    by_ordinal = {integer(pod.name.rpartition("-")[2]): pod for pod in unit.pods}
    updated, kept = _new_pod(unit, state, template), _new_pod(unit, state, None)
    pending, uncreated, replacements, claims = [], [], [], []
    for ordinal in range(first, first + subject.spec.replicas):
        pod = by_ordinal.get(ordinal)
        new = templates.ordinal_pod(updated if ordinal >= partition else kept, subject, ordinal)
        if template and ordinal < partition and pod in deleted:
            raise RefusedError(f"its rollout's partition of {partition - first} keeps {new.name} on the old template")
        if pod is None or pod in deleted:
            uncreated.append(new)
            state = state.without(pod)
        elif not pod.spec.node_name:
            pending.append(pod)
        elif template and ordinal >= partition and strategy.type != "OnDelete":
            replacements.append((pod, new))
        if pod is None or not pod.spec.node_name:
            claims += templates.ordinal_claims(state.cluster, subject, ordinal)
    missing = [one for one in claims if not state.cluster.get(PersistentVolumeClaim, one.name, one.namespace)]
    return state._replace(
        cluster=state.cluster.with_objects(missing),
        pending=tuple(pending),
        uncreated=tuple(uncreated),
        replacements=tuple(reversed(replacements)),
    )


def _daemon_set(
    unit: Unit, state: State, subject: DaemonSet, template: Document | None, deleted: Collection[Pod]
) -> Iterator[State]:
    """Each pod is pinned to its own node, so the running ones are replaced independently."""
    strategy = subject.spec.update_strategy
    rolling = template is not None and strategy.type != "OnDelete"
    gone = [pod for pod in unit.waiting if rolling or pod in deleted]
    new = tuple(_new_pod(unit, state, template, pod) for pod in gone) + _absent_daemons(unit, state, template)
    yield _all_deleted(state, gone)._replace(pending=tuple(p for p in unit.waiting if p not in gone), uncreated=new)
    surges = daemons.surges(subject)
    for pod in unit.pods if rolling else ():
        if pod.spec.node_name:
            yield (state if surges else state.without(pod))._replace(uncreated=(_new_pod(unit, state, template, pod),))


def _absent_daemons(unit: Unit, state: State, template: Document | None) -> tuple[Pod, ...]:
    """Those that a quota has kept from being created, and those for nodes that the changes have made eligible."""
    nodes, written = state.cluster.nodes, template or unit.template
    eligible = daemons.daemon_nodes(
        templates.pod_from(state.cluster, written, unit.subject.namespace, "new", unit.observed), nodes
    )
    served = {pod.spec.node_name or pinned_to(pod) for pod in unit.pods}
    return tuple(
        daemons.daemon_pod(_new_pod(unit, state, template), name)
        for name in nodes.names(eligible)
        if name not in served
    )
