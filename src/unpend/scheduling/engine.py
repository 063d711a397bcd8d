"""The scheduler's verdict on one pod."""

from enum import Enum
from functools import cached_property

from unpend.model.cluster import Cluster
from unpend.model.node_sets import NodeSet
from unpend.model.pods import Pod
from unpend.scheduling.blockers import Blocker, ClaimBlocker, ClaimUnbound, NoNodes, Unchecked
from unpend.scheduling.checks import Context
from unpend.scheduling.filtering import Filtering
from unpend.scheduling.preemption import Preemption
from unpend.scheduling.profiles import Profile
from unpend.scheduling.scenarios import Scenario


class Outcome(Enum):
    FITS = "fits"
    PREEMPTS = "preempts"
    UNSCHEDULABLE = "unschedulable"
    UNKNOWN = "unknown"


class Judgement:
    def __init__(self, pod: Pod, cluster: Cluster, profile: Profile) -> None:
        self.pod, self.cluster, self.profile = pod, cluster, profile
        self.release = cluster.release.rules
        self.filtering = Filtering(pod, Context(cluster, profile, self.release))
        self.result = self.filtering.run(Scenario(cluster.nodes.all, cluster.residents.room))

        early: list[Blocker] = [rejection.blocker for rejection in self.filtering.rejections]
        if cluster.nodes_unseen:
            early.append(Unchecked("the nodes", cluster.nodes_unseen))
        elif not cluster.nodes:
            early.insert(0, NoNodes())
        # Several filters look at one claim, and the first to object says it best.
        first_about: dict[object, Blocker] = {}
        for blocker in early:
            first_about.setdefault(_claim_of(blocker) or blocker.key, blocker)
        distinct = list(first_about.values())
        # What does not depend on the node.
        self.blockers = [blocker for blocker in distinct if not isinstance(blocker, Unchecked)]
        self.early_doubts = [blocker for blocker in distinct if isinstance(blocker, Unchecked)]

        self.unblocked: NodeSet = 0 if self.blockers else self.filtering.candidates & ~self.result.blocked
        self.feasible: NodeSet = 0 if self.early_doubts else self.unblocked & ~self.result.doubted

    @cached_property
    def preemption(self) -> Preemption | None:
        """None if the profile does not preempt."""
        if "DefaultPreemption" not in self.profile.post_filters:
            return None
        return Preemption(self.filtering, self.result, rejected=bool(self.blockers))

    @cached_property
    def outcome(self) -> Outcome:
        if self.feasible:
            return Outcome.FITS
        if self.blockers:
            return Outcome.UNSCHEDULABLE
        if self.unblocked or self.cluster.nodes_unseen:
            return Outcome.UNKNOWN
        if not self.preemption or not self.preemption.possible:
            return Outcome.UNSCHEDULABLE
        return Outcome.PREEMPTS if self.preemption.certain and not self.early_doubts else Outcome.UNKNOWN

    @property
    def doubts(self) -> list[Unchecked]:
        """Every rule that could not be checked."""
        late = [failure.blocker for failure in self.result.failures if isinstance(failure.blocker, Unchecked)]
        return list({doubt.key: doubt for doubt in self.early_doubts + late}.values())


def _claim_of(blocker: Blocker) -> str | None:
    if isinstance(blocker, ClaimUnbound):
        return blocker.claim.name
    return blocker.claim if isinstance(blocker, ClaimBlocker) else None
