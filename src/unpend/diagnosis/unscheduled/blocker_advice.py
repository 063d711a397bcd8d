"""What to look at next for a pod that fits no node, where simulation has nothing to add."""

from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import union
from unpend.diagnosis import node_health, typos, unbound_claims
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.findings import SharedCause
from unpend.diagnosis.setting import Setting
from unpend.model.objects.nodes import DRAINED_MARKER
from unpend.scheduling import blockers as b
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.text.english import format_resource


def advise_on_blockers(setting: Setting, judgement: ScheduleResult, meant: list[BlockedNodes]) -> Iterator[str]:
    cluster, pod = judgement.cluster, judgement.pod
    for rejection in judgement.prefilter_blockers:
        if isinstance(rejection, b.ClaimUnbound):
            yield from unbound_claims.advise_on_unbound_claim(setting, rejection.claim)
    yield from _health_advice(setting, cluster, meant)
    tainted = union(nodes for nodes, _ in cluster.nodes.group_by_untolerated_taints(pod.spec.tolerations))
    for blocker in meant[0].blockers if meant else ():
        match blocker:
            case b.UntoleratedTaint(taint) if not node_health.node_problem_of(blocker):
                yield from typos.explain_toleration_typos(pod, taint)
            case b.InsufficientResource(resource) if absent := typos.explain_absent_resource(cluster, resource):
                yield absent
            case b.MaxSkewExceeded() if any(not nodes & ~tainted for nodes in blocker.domains.values()):
                yield (
                    "The spread counts nodes whose taints keep the pod out, because its nodeTaintsPolicy is Ignore. "
                    "With nodeTaintsPolicy: Honor they are left out."
                )
            case b.DeviceAllocatedElsewhere(claim, can_deallocate=True):
                yield f"No other pod holds device claim {claim}, so the scheduler may release it and allocate anew."
            case b.NoDevices():
                yield "Check that the driver for these devices is running, and that it publishes ResourceSlices."


def _health_advice(setting: Setting, cluster: Cluster, meant: list[BlockedNodes]) -> Iterator[str]:
    for ailment, node in _ailments(meant).items():
        if DRAINED_MARKER not in cluster.nodes[node].metadata.annotations:
            yield node_health.advise_on_node_problem(setting, cluster.nodes[node], ailment)


def _ailments(meant: list[BlockedNodes]) -> dict[node_health.NodeProblem, int]:
    """Those of the nearest nodes, and of any node that would take the pod if it were well; each with a node."""
    relevant = [g for g in meant if g is meant[0] or all(map(node_health.node_problem_of, g.blockers))]
    found = (
        (node_health.node_problem_of(one), group.closest_node) for group in reversed(relevant) for one in group.blockers
    )
    return {ailment: node for ailment, node in found if ailment}


def find_shared_cause(cluster: Cluster, meant: list[BlockedNodes]) -> SharedCause | None:
    for group in meant:
        ailments = list(map(node_health.node_problem_of, group.blockers))
        if ailments and all(ailments) and ailments[-1]:
            return cluster.cached(node_health.summarize_node_problem, ailments[-1])
    match meant[0].blockers if meant else ():
        case [b.InsufficientResource(resource)]:
            lack = (
                "are at their pod limit" if resource == "pods" else f"have too little free {format_resource(resource)}"
            )
            return SharedCause(f"The nodes that they may use {lack}.", complete=False)
        case [b.UntoleratedTaint(taint)]:
            return SharedCause(f"They do not tolerate the taint {taint}.", complete=False)
    return None
