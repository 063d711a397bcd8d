"""The circumstances of one run, which every diagnosis needs."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.pools.node_pools import NodePools
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.scheduling.scheduler_profiles import SchedulerProfile


class Setting(NamedTuple):
    cluster: Cluster
    profiles: dict[str, SchedulerProfile]
    live: bool = False
    context: str | None = None
    # How many node names and preemption candidates to give; None for all.
    most_nodes: int | None = 20
    # Whether all fixes are wanted, and not just the best.
    thorough: bool = False
    fleet: NodePools | None = None
    # Whether there is no cluster, but only the definitions of its pools.
    imagined: bool = False

    def judge(self, pod: Pod, cluster: Cluster | None = None) -> ScheduleResult | None:
        """None for another scheduler's pod. On the cluster as it was read, each pod is judged only once."""
        if (profile := self.profiles.get(pod.spec.scheduler_name)) is None:
            return None
        if cluster is not None and cluster is not self.cluster:
            return ScheduleResult(pod, cluster, profile)
        return self.cluster.cached(_judge, pod, profile)

    def unplaceable(self) -> Sequence[Pod]:
        """The pods that fit nowhere now, and that some change of a node could help."""
        return self.cluster.cached(_unplaceable, *self.profiles.items())

    def kubectl(self, *arguments: str, namespace: str | None = None) -> str:
        return self._command("kubectl", namespace, arguments)

    def unpend(self, pod: Pod) -> str:
        return self._command("unpend", pod.namespace, ("why", pod.name))

    def _command(self, program: str, namespace: str | None, arguments: tuple[str, ...]) -> str:
        """One that can be pasted, whatever the names in it hold. It belongs at the end of advice, after a colon."""
        where = [*(["--context", self.context] if self.context else ()), *(["-n", namespace] if namespace else ())]
        return shlex.join([program, *arguments, *where])


def _judge(cluster: Cluster, pod: Pod, profile: SchedulerProfile) -> ScheduleResult:
    return ScheduleResult(pod, cluster, profile)


def _unplaceable(cluster: Cluster, *profiles: tuple[str, SchedulerProfile]) -> list[Pod]:
    judge = Setting(cluster, dict(profiles)).judge
    waiting = (pod for pod in cluster.pods if not pod.spec.node_name and not pod.spec.scheduling_gates)
    judged = filter(None, (judge(pod) for pod in waiting if not pod.is_finished and not pod.is_terminating))
    return sorted(
        (one.pod for one in judged if not one.feasible_nodes and not one.prefilter_blockers),
        key=lambda pod: pod.full_name,
    )
