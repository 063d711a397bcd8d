"""The nodes that the autoscalers would add during a forecast, within each pool's bounds."""

from collections import Counter

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.unscheduled.scale_up import ScaleUpOption, list_scale_up_options
from unpend.model.objects.pods import Pod
from unpend.model.quantities import to_scheduler_units
from unpend.pools import karpenter, node_templates
from unpend.pools.node_pools import PoolStatus
from unpend.simulation.new_nodes import with_joined_nodes
from unpend.view import ClusterView

_MAX_ADDED_NODES = 500


class AddedNodes:
    """Plays the autoscalers for one run, and counts what they have added."""

    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self.counts: Counter[PoolStatus] = Counter()
        # What the added nodes use of each Karpenter pool's limits, by resource.
        self._usage: Counter[tuple[PoolStatus, str]] = Counter()
        self._options: dict[Pod, list[ScaleUpOption]] = {}

    def add_node_for(self, cluster: Cluster, pod: Pod) -> Cluster | None:
        """Returns the cluster with a new node on which the pod fits, or None if no autoscaler would add one."""
        if self.counts.total() >= _MAX_ADDED_NODES or pod.spec.node_name:
            return None
        for option in self._list_options(pod, cluster):
            if option.pool_blockers or option.doubts or not self._can_grow(option):
                continue
            for template in option.machine_choice.nodes:
                node = node_templates.with_node_name(template, f"{template.name}-{self.counts.total() + 1}")
                larger = with_joined_nodes(cluster, [node])
                result = self._view.scheduler.schedule(pod, larger)
                if result and result.feasible_nodes:
                    self.counts[option.pool_status] += 1
                    for resource, amount in _measure_against_limits(option).items():
                        self._usage[option.pool_status, resource] += amount
                    return larger
        return None

    def is_help_unknown(self, pod: Pod) -> bool:
        """Whether it cannot be told of some autoscaled pool that its new node would take the pod."""
        return any(option.helps is None for option in self._list_options(pod, self._view.cluster))

    def _list_options(self, pod: Pod, cluster: Cluster) -> list[ScaleUpOption]:
        if pod not in self._options:
            # The claims that were made for the pod exist only in the run's own cluster.
            view = self._view.with_cluster(cluster, self._view.pools) if pod.claim_names else self._view
            options = list_scale_up_options(view, pod)
            self._options[pod] = [option for option in options if option.pool_status.spec.autoscaler]
        return self._options[pod]

    def _can_grow(self, option: ScaleUpOption) -> bool:
        pool = option.pool_status
        if not pool.karpenter_pool:
            return pool.spec.max is None or pool.target_size + self.counts[pool] < pool.spec.max
        for resource, amount in _measure_against_limits(option).items():
            used = karpenter.compute_pool_usage(self._view.pools, pool, pool.karpenter_pool, resource)
            limit = to_scheduler_units(resource, pool.karpenter_pool.spec.limits[resource])
            if used + self._usage[pool, resource] + amount > limit:
                return False
        return True


def _measure_against_limits(option: ScaleUpOption) -> dict[str, int]:
    """What one new node uses of each resource that its Karpenter pool limits."""
    machine = option.machine_choice.machine
    node_pool = option.pool_status.karpenter_pool
    if not machine or not node_pool:
        return {}
    return {resource: karpenter.machine_capacity_of(machine, resource) for resource in node_pool.spec.limits}
