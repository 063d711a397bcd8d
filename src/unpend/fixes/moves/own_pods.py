"""The move for a StatefulSet whose old pods keep its changed pod away.

Anti-affinity binds both ways, so a pod with a looser rule is still refused beside a pod with the old one. The
controller replaces no old pod while another waits, and so one of them has to go by hand.
"""

from collections.abc import Iterator

from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.fixes.moves.move import Impact, Move, StuckPod
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.workloads import StatefulSet
from unpend.scheduling import blockers
from unpend.simulation.admission import disruption_budgets

_RESTART_COST = 3


def suggest_restart(
    stuck: StuckPod, group: BlockedNodes, blocker: blockers.ExistingPodAntiAffinityConflict
) -> Iterator[Move]:
    """Deletes the one old pod in the closest node's domain, which comes back from the changed template."""
    target = stuck.target
    if not isinstance(target.subject, StatefulSet) or stuck.pod in target.pods:
        return
    in_the_way = list(blocker.conflicting_pods.pods_in_domain_of(group.closest_node))
    if len(in_the_way) != 1 or in_the_way[0] not in target.pods:
        return
    if disruption_budgets.explain_blocked_eviction(target.cluster, in_the_way, [target.subject.kind]):
        return
    [pod] = in_the_way
    others = sum(other.is_ready for other in target.pods if other is not pod)
    yield Move(
        key="own pod",
        title=f"restart {pod.name}, which has the old rule",
        risk="high",
        cost=_RESTART_COST,
        impact=Impact.WEAKENS_GUARANTEE,
        side_effects=(
            (
                f"While {pod.name} restarts, only {others} of {target.subject.spec.replicas} pods are ready. "
                "Make sure that this is enough, if they need a quorum."
            ),
        ),
        changes_after=[Change("delete", reference_to(pod))],
    )
