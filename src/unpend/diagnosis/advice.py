"""What to look at next for a pod that fits no node, where simulation has nothing to add."""

from collections.abc import Iterator

from unpend.diagnosis import claims, hints, node_health
from unpend.diagnosis.findings import SharedCause
from unpend.diagnosis.grouping import Group
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import resource_name
from unpend.model.cluster import Cluster
from unpend.model.node_sets import union
from unpend.model.nodes import DRAINED
from unpend.scheduling import blockers as b
from unpend.scheduling.engine import Judgement


def advice(setting: Setting, judgement: Judgement, meant: list[Group]) -> Iterator[str]:
    cluster, pod = judgement.cluster, judgement.pod
    for rejection in judgement.blockers:
        if isinstance(rejection, b.ClaimUnbound):
            yield from claims.advice(setting, rejection.claim)
    yield from _health_advice(setting, cluster, meant)
    tainted = union(nodes for nodes, _ in cluster.nodes.repelling(pod.spec.tolerations))
    for blocker in meant[0].blockers if meant else ():
        match blocker:
            case b.Tainted(taint) if not node_health.ailment_of(blocker):
                yield from hints.toleration_slips(pod, taint)
            case b.Insufficient(resource) if absent := hints.absent_resource(cluster, resource):
                yield absent
            case b.TooSkewed() if any(not nodes & ~tainted for nodes in blocker.domains.values()):
                yield (
                    "The spread counts nodes whose taints keep the pod out, because its nodeTaintsPolicy is Ignore. "
                    "With nodeTaintsPolicy: Honor they are left out."
                )
            case b.DeviceElsewhere(claim, releasable=True):
                yield f"No other pod holds device claim {claim}, so the scheduler may release it and allocate anew."
            case b.NoDevices():
                yield "Check that the driver for these devices is running, and that it publishes ResourceSlices."


def _health_advice(setting: Setting, cluster: Cluster, meant: list[Group]) -> Iterator[str]:
    for ailment, node in _ailments(meant).items():
        if DRAINED not in cluster.nodes[node].metadata.annotations:
            yield node_health.advice(setting, cluster.nodes[node], ailment)


def _ailments(meant: list[Group]) -> dict[node_health.Ailment, int]:
    """Those of the nearest nodes, and of any node that would take the pod if it were well; each with a node."""
    relevant = [g for g in meant if g is meant[0] or all(map(node_health.ailment_of, g.blockers))]
    found = ((node_health.ailment_of(one), group.nearest) for group in reversed(relevant) for one in group.blockers)
    return {ailment: node for ailment, node in found if ailment}


def shared_cause(cluster: Cluster, meant: list[Group]) -> SharedCause | None:
    for group in meant:
        ailments = list(map(node_health.ailment_of, group.blockers))
        if ailments and all(ailments) and ailments[-1]:
            return cluster.derived(node_health.shared_cause, ailments[-1])
    match meant[0].blockers if meant else ():
        case [b.Insufficient(resource)]:
            lack = "are at their pod limit" if resource == "pods" else f"have too little free {resource_name(resource)}"
            return SharedCause(f"The nodes that they may use {lack}.", complete=False)
        case [b.Tainted(taint)]:
            return SharedCause(f"They do not tolerate the taint {taint}.", complete=False)
    return None
