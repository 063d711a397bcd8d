"""What to look at next for a pod that fits no node, where simulation has nothing to add."""

from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.diagnosis import node_health, typos
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.causes import SharedCause
from unpend.diagnosis.unscheduled.blocked_rollouts import find_rollout_holding_port
from unpend.model.objects.nodes import DRAINED_MARKER
from unpend.model.objects.pods import Pod
from unpend.scheduling import blockers
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.text.english import format_resource
from unpend.text.notes import Note, NoteKind
from unpend.view import ClusterView


def advise_on_blockers(view: ClusterView, result: ScheduleResult, intended: list[BlockedNodes]) -> Iterator[Note]:
    """`intended` are the groups of nodes that the pod was meant for, closest to fitting first."""
    if not intended:
        return
    yield from _advise_on_unhealthy_nodes(view, result.cluster, intended)
    for blocker in intended[0].blockers:
        yield from map(Note, _advise_on_blocker(result.cluster, result.pod, blocker))
        if isinstance(blocker, blockers.HostPortInUse):
            yield from _advise_on_old_revision(result.cluster, result.pod, blocker)


def _advise_on_old_revision(cluster: Cluster, pod: Pod, blocker: blockers.HostPortInUse) -> Iterator[Note]:
    if owner := find_rollout_holding_port(cluster, pod, blocker):
        text = (
            f"The rollout of {owner.kind} {owner.name} blocks itself: its old pod keeps the port until this one runs. "
            "Have the old pod go first, with the strategy Recreate, or with maxSurge 0 and maxUnavailable 1."
        )
        yield Note(text, kind=NoteKind.REPAIR)


def _advise_on_blocker(cluster: Cluster, pod: Pod, blocker: blockers.Blocker) -> Iterator[str]:
    match blocker:
        case blockers.UntoleratedTaint(taint) if not node_health.node_problem_of(blocker):
            yield from typos.explain_toleration_typos(pod, taint)
        case blockers.InsufficientResource(resource):
            if advice := typos.explain_absent_resource(cluster, resource):
                yield advice
        case blockers.MaxSkewExceeded():
            tainted = cluster.nodes.find_untolerated(pod.spec.tolerations)
            if any(not nodes & ~tainted for nodes in blocker.domains.values()):
                yield (
                    "The spread counts nodes whose taints keep the pod out, because its nodeTaintsPolicy is Ignore. "
                    "With nodeTaintsPolicy: Honor they are left out."
                )
        case blockers.DeviceAllocatedElsewhere(claim, can_deallocate=True):
            yield f"No other pod holds device claim {claim}, so the scheduler may release it and allocate anew."
        case blockers.NoDevices():
            yield "Check that the driver for these devices is running, and that it publishes ResourceSlices."


def _advise_on_unhealthy_nodes(view: ClusterView, cluster: Cluster, intended: list[BlockedNodes]) -> Iterator[Note]:
    """For the closest nodes, and for any that would take the pod if it were healthy. Each problem is told once."""
    example_nodes = {}
    for group in reversed(intended):
        problems = list(map(node_health.node_problem_of, group.blockers))
        if group is intended[0] or all(problems):
            example_nodes.update(dict.fromkeys(filter(None, problems), cluster.nodes[group.closest_node]))
    for problem, node in example_nodes.items():
        # whatif has cordoned such a node itself.
        if DRAINED_MARKER not in node.metadata.annotations:
            yield node_health.advise_on_node_problem(view, node, problem)


def find_shared_cause(cluster: Cluster, intended: list[BlockedNodes]) -> SharedCause | None:
    """The cause as other workloads may have it too, if it is of a kind that they would."""
    for group in intended:
        problems = list(map(node_health.node_problem_of, group.blockers))
        if problems and all(problems):
            return cluster.cached(node_health.summarize_node_problem, problems[-1])
    match intended[0].blockers:
        case [blockers.InsufficientResource("pods")]:
            sentence = "The nodes that they may use are at their pod limit."
        case [blockers.InsufficientResource(resource)]:
            sentence = f"The nodes that they may use have too little free {format_resource(resource)}."
        case [blockers.UntoleratedTaint(taint)]:
            sentence = f"They do not tolerate the taint {taint}."
        case _:
            return None
    return SharedCause(sentence, is_complete=False)
