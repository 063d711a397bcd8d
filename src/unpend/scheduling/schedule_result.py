"""The scheduler's verdict on one pod."""

from enum import Enum
from functools import cached_property

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet
from unpend.model.objects.pods import Pod
from unpend.scheduling.blockers import Blocker, ClaimBlocker, ClaimUnbound, NoNodes, UncheckedRule
from unpend.scheduling.filter_interface import FilterContext
from unpend.scheduling.filter_runner import FilterRunner
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.preemption import Preemption
from unpend.scheduling.scheduler_profiles import SchedulerProfile


class ScheduleOutcome(Enum):
    FITS = "fits"
    PREEMPTS = "preempts"
    UNSCHEDULABLE = "unschedulable"
    UNKNOWN = "unknown"


class ScheduleResult:
    def __init__(self, pod: Pod, cluster: Cluster, profile: SchedulerProfile) -> None:
        self.pod, self.cluster, self.profile = pod, cluster, profile
        self.kube_version = cluster.kube_version.nearest_supported
        self.filter_runner = FilterRunner(pod, FilterContext(cluster, profile, self.kube_version))
        self.filter_result = self.filter_runner.run(
            FilterScenario(cluster.nodes.all, cluster.assigned_pods.free_resources)
        )

        early: list[Blocker] = [rejection.blocker for rejection in self.filter_runner.rejections]
        if cluster.why_nodes_unknown:
            early.append(UncheckedRule("the nodes", cluster.why_nodes_unknown))
        elif not cluster.nodes:
            early.insert(0, NoNodes())
        # Several filters look at one claim, and the first to object says it best.
        first_about: dict[object, Blocker] = {}
        for blocker in early:
            first_about.setdefault(_claim_of(blocker) or blocker.key, blocker)
        distinct = list(first_about.values())
        # What does not depend on the node.
        self.prefilter_blockers = [blocker for blocker in distinct if not isinstance(blocker, UncheckedRule)]
        self.prefilter_unchecked = [blocker for blocker in distinct if isinstance(blocker, UncheckedRule)]

        self.unblocked_nodes: NodeSet = (
            0 if self.prefilter_blockers else self.filter_runner.candidate_nodes & ~self.filter_result.blocked_nodes
        )
        self.feasible_nodes: NodeSet = (
            0 if self.prefilter_unchecked else self.unblocked_nodes & ~self.filter_result.unchecked_nodes
        )

    @cached_property
    def preemption(self) -> Preemption | None:
        """None if the profile does not preempt."""
        if "DefaultPreemption" not in self.profile.post_filters:
            return None
        return Preemption(self.filter_runner, self.filter_result, rejected=bool(self.prefilter_blockers))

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
        return (
            ScheduleOutcome.PREEMPTS
            if self.preemption.certain_nodes and not self.prefilter_unchecked
            else ScheduleOutcome.UNKNOWN
        )

    @property
    def unchecked_rules(self) -> list[UncheckedRule]:
        """Every rule that could not be checked."""
        late = [
            failure.blocker for failure in self.filter_result.failures if isinstance(failure.blocker, UncheckedRule)
        ]
        return list({doubt.key: doubt for doubt in self.prefilter_unchecked + late}.values())


def _claim_of(blocker: Blocker) -> str | None:
    if isinstance(blocker, ClaimUnbound):
        return blocker.claim.name
    return blocker.claim if isinstance(blocker, ClaimBlocker) else None
