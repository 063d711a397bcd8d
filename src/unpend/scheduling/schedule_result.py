"""What the scheduler would do with one pod, and why."""

from collections.abc import Hashable
from enum import Enum
from functools import cached_property

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet
from unpend.model.objects.pods import Pod
from unpend.scheduling.blockers import Blocker, ClaimBlocker, ClaimUnbound, NoNodes, UncheckedRule
from unpend.scheduling.filter_interface import FilterContext, SchedulerProfile
from unpend.scheduling.filter_runner import FilterRunner, PreFilterRejection
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.preemption import Preemption


class ScheduleOutcome(Enum):
    """Whether a pod gets a node. It is `UNKNOWN` if that depends on a rule that could not be checked."""

    FITS = "fits"
    PREEMPTS = "preempts"
    UNSCHEDULABLE = "unschedulable"
    UNKNOWN = "unknown"


class ScheduleResult:
    """One attempt to schedule a pod. The filters run at once, and preemption is worked out only if it is asked for."""

    def __init__(self, pod: Pod, cluster: Cluster, profile: SchedulerProfile) -> None:
        self.pod = pod
        self.cluster = cluster
        self.profile = profile
        self.kube_version = cluster.kube_version.nearest_supported
        self.filter_runner = FilterRunner(pod, FilterContext(cluster, profile, self.kube_version))
        unchanged = FilterScenario(cluster.nodes.all, cluster.assigned_pods.free_resources)
        self.filter_result = self.filter_runner.run(unchanged)

        # What does not depend on the node.
        blockers = _list_prefilter_blockers(cluster, self.filter_runner.rejections)
        self.prefilter_blockers = [blocker for blocker in blockers if not isinstance(blocker, UncheckedRule)]
        self.prefilter_unchecked = [blocker for blocker in blockers if isinstance(blocker, UncheckedRule)]

        # The nodes that no rule is known to block.
        self.unblocked_nodes: NodeSet = 0
        if not self.prefilter_blockers:
            self.unblocked_nodes = self.filter_runner.candidate_nodes & ~self.filter_result.blocked_nodes
        # The unblocked nodes for which every rule could be checked.
        self.feasible_nodes: NodeSet = 0
        if not self.prefilter_unchecked:
            self.feasible_nodes = self.unblocked_nodes & ~self.filter_result.unchecked_nodes

    @cached_property
    def preemption(self) -> Preemption | None:
        """What evicting pods of lower priority would achieve, or None if the profile does not preempt."""
        if "DefaultPreemption" not in self.profile.post_filters:
            return None
        return Preemption(self.filter_runner, self.filter_result, is_rejected=bool(self.prefilter_blockers))

    @cached_property
    def outcome(self) -> ScheduleOutcome:
        if self.feasible_nodes:
            return ScheduleOutcome.FITS
        if self.prefilter_blockers:
            return ScheduleOutcome.UNSCHEDULABLE
        if self.unblocked_nodes or self.cluster.why_nodes_unknown:
            return ScheduleOutcome.UNKNOWN
        if not self.preemption or not self.preemption.possible_nodes:
            return ScheduleOutcome.UNSCHEDULABLE
        if self.preemption.certain_nodes and not self.prefilter_unchecked:
            return ScheduleOutcome.PREEMPTS
        return ScheduleOutcome.UNKNOWN

    @property
    def unchecked_rules(self) -> list[UncheckedRule]:
        """Every rule that could not be checked, each listed once."""
        rules_by_key = {rule.key: rule for rule in self.prefilter_unchecked}
        for failure in self.filter_result.failures:
            if isinstance(failure.blocker, UncheckedRule):
                rules_by_key[failure.blocker.key] = failure.blocker
        return list(rules_by_key.values())


def _list_prefilter_blockers(cluster: Cluster, rejections: list[PreFilterRejection]) -> list[Blocker]:
    blockers = [rejection.blocker for rejection in rejections]
    if cluster.why_nodes_unknown:
        blockers.append(UncheckedRule("the nodes", cluster.why_nodes_unknown))
    elif not cluster.nodes:
        blockers.insert(0, NoNodes())
    # Several filters look at the same claim, and the first to reject it gives the best reason.
    first_by_subject: dict[Hashable, Blocker] = {}
    for blocker in blockers:
        first_by_subject.setdefault(_get_claim_name(blocker) or blocker.key, blocker)
    return list(first_by_subject.values())


def _get_claim_name(blocker: Blocker) -> str | None:
    if isinstance(blocker, ClaimUnbound):
        return blocker.claim.name
    if isinstance(blocker, ClaimBlocker):
        return blocker.claim
    return None
