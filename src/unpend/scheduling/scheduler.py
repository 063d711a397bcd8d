"""The entry point of the engine: asks which nodes would take a pod."""

from collections.abc import Mapping
from functools import cached_property

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.scheduling.filter_interface import SchedulerProfile
from unpend.scheduling.schedule_result import ScheduleResult


class Scheduler:
    """kube-scheduler's profiles, and the cluster that they are asked about unless a changed one is given.

    It remembers its result for each pod on that cluster, so each question gets a Scheduler of its own.
    """

    def __init__(self, cluster: Cluster, profiles: Mapping[str, SchedulerProfile]) -> None:
        self.cluster = cluster
        self._profiles = profiles
        self._results: dict[Pod, ScheduleResult] = {}

    def with_cluster(self, cluster: Cluster) -> "Scheduler":
        return Scheduler(cluster, self._profiles)

    def schedule(self, pod: Pod, cluster: Cluster | None = None) -> ScheduleResult | None:
        """Runs the filters for this pod alone. Returns None if its schedulerName is none of the profiles."""
        profile = self._profiles.get(pod.spec.scheduler_name)
        if profile is None:
            return None
        if cluster is not None and cluster is not self.cluster:
            return ScheduleResult(pod, cluster, profile)
        if pod not in self._results:
            self._results[pod] = ScheduleResult(pod, self.cluster, profile)
        return self._results[pod]

    @cached_property
    def unschedulable_pods(self) -> list[Pod]:
        """The pods that fit nowhere now, and that some change of a node could help, in order of name."""
        pods = []
        for pod in self.cluster.pods:
            if not pod.is_waiting_for_scheduler:
                continue
            result = self.schedule(pod)
            if result and not result.feasible_nodes and not result.prefilter_blockers:
                pods.append(pod)
        return sorted(pods, key=lambda pod: pod.full_name)
