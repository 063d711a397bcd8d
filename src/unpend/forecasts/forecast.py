"""Each workload's outcome, from placing them all in several orders, and once more with the autoscalers' help."""

from collections import Counter
from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.unscheduled.scale_up import ScaleUpOption, list_scale_up_options
from unpend.model.objects.pods import Pod
from unpend.model.quantities import to_scheduler_units
from unpend.pools import karpenter, node_templates
from unpend.pools.node_pools import PoolStatus
from unpend.simulation.new_nodes import with_joined_nodes
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.sample import PlacementOrder, SampledRun
from unpend.text.english import format_count, format_list
from unpend.view import ClusterView

WorkloadOutcome = Literal["fits", "tight", "needs-scale-up", "no", "unknown"]
# How many pods may be placed in all, over the further orders.
MAX_SAMPLED_PLACEMENTS = 6000
FEW_ORDERS_WARNING = "With so many pods, few other orders were tried, so a workload that fits may be tight."
_MOST_NEW_NODES = 500
_NODE_CHOICES: Final = ("any", "least loaded", "spread")
_ORDERS = [
    PlacementOrder("reversed", interleaved=False, node_choice="spread", seed=1),
    PlacementOrder("small first", interleaved=True, node_choice="spread", seed=2),
    PlacementOrder("small first", interleaved=False, node_choice="least loaded", seed=3),
    PlacementOrder("written", interleaved=False, node_choice="spread", seed=4),
    *(
        PlacementOrder(
            "shuffled",
            interleaved=seed % 2 == 0,
            node_choice=_NODE_CHOICES[seed % 3],
            seed=seed,
            staggered_evictions=seed % 4 < 2,
        )
        for seed in range(5, 29)
    ),
]


class WorkloadForecast(NamedTuple):
    """How many of a workload's pods would be placed."""

    kind: str
    namespace: str
    name: str
    wanted: int
    # In the likeliest order.
    placed: int
    outcome: WorkloadOutcome
    # The range of `placed` over the orders that were tried.
    fewest: int
    most: int
    summary: str = ""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.namespace, self.name

    @property
    def is_short(self) -> bool:
        return self.placed < self.wanted


class Forecast:
    def __init__(
        self,
        view: ClusterView,
        cluster: Cluster,
        batches: Sequence[ReplicaGroup],
        placements: int = MAX_SAMPLED_PLACEMENTS,
    ) -> None:
        """`setting` is that of the cluster before the change, and `cluster` has the change laid over it."""
        self.likeliest_run = SampledRun(view.scheduler, cluster, batches, PlacementOrder()).simulate()
        pods = sum(len(state.placements) + state.unplaced_count for state in self.likeliest_run.states.values())
        orders = _ORDERS[: placements // max(pods, 1)] if pods else []
        self.cut_short = bool(pods) and len(orders) < 4
        self._runs = [
            self.likeliest_run,
            *(SampledRun(view.scheduler, cluster, batches, order).simulate() for order in orders),
        ]
        self._own = [batch for batch in batches if not batch.already_waiting]
        self._possible = any(all(run.count_placed(one) == one.wanted for one in self._own) for run in self._runs)
        self._scaling = _Scaling(view.with_cluster(cluster, view.pools))
        short = any(self.likeliest_run.count_placed(batch) < batch.wanted for batch in self._own)
        scalable = short and self._has_an_autoscaler(view)
        self._scaled = (
            SampledRun(view.scheduler, cluster, batches, PlacementOrder()).simulate(self._scaling.grow)
            if scalable
            else None
        )

    def _has_an_autoscaler(self, view: ClusterView) -> bool:
        """Not if its own pods are among those that get no node."""
        fleet = view.pools
        if not fleet or not any(one.spec.autoscaler for one in fleet.real_pools):
            return False
        stuck = {pod.full_name for state in self.likeliest_run.states.values() for pod in state.pending}
        own = {pod.full_name for pod in fleet.autoscaler.pods}
        return not (own and own <= stuck)

    def judge(self, batch: ReplicaGroup) -> WorkloadForecast:
        counts, wanted = [run.count_placed(batch) for run in self._runs], batch.wanted
        outcome, summary = self._outcome(batch, counts)
        evicted = [pod.full_name for pod, by in self.likeliest_run.preemption_victims.items() if by is batch]
        return WorkloadForecast(
            kind=batch.kind,
            namespace=batch.namespace,
            name=batch.name,
            wanted=wanted,
            placed=counts[0],
            outcome=outcome,
            fewest=min(counts),
            most=max(counts),
            summary=f"{summary} It preempts {format_list(evicted, 3)}.".strip() if evicted else summary,
        )

    def _outcome(self, batch: ReplicaGroup, counts: list[int]) -> tuple[WorkloadOutcome, str]:
        fewest, most, wanted = min(counts), max(counts), batch.wanted
        if fewest == wanted:
            return "fits", ""
        if counts[0] == wanted or self._possible:
            return "tight", f"It depends on where and when the pods land: as few as {fewest} of {wanted} may be placed."
        if batch in self.likeliest_run.unknown_groups or batch.unknown_reason:
            return "unknown", batch.unknown_reason
        if self._scaled and self._scaled.count_placed(batch) == wanted:
            added = format_list(
                f"{format_count(n, 'node')} to pool {live.spec.name}" for live, n in self._scaling.added.items()
            )
            return "needs-scale-up", f"It waits for the autoscaler, which would add {added} in all."
        state = self.likeliest_run.states.get(batch)
        if self._scaled and state and any(map(self._scaling.is_doubtful, state.pending[:1])):
            return "unknown", "Whether the autoscaler would add the room is unknown."
        return "no", f"Depending on the order, {fewest} to {most} of {wanted} are placed." if fewest < most else ""


class _Scaling:
    """Adds the nodes that the autoscalers would, within each pool's bounds."""

    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self.added: Counter[PoolStatus] = Counter()
        self._taken: Counter[tuple[PoolStatus, str]] = Counter()
        self._prospects: dict[Pod, list[ScaleUpOption]] = {}

    def _scaled(self, pod: Pod, cluster: Cluster) -> list[ScaleUpOption]:
        if pod not in self._prospects:
            # The claims that were made for the pod exist only in the run's own cluster.
            view = self._view.with_cluster(cluster, self._view.pools) if pod.claim_names else self._view
            self._prospects[pod] = [one for one in list_scale_up_options(view, pod) if one.pool_status.spec.autoscaler]
        return self._prospects[pod]

    def is_doubtful(self, pod: Pod) -> bool:
        return any(one.helps is None for one in self._scaled(pod, self._view.cluster))

    def grow(self, cluster: Cluster, pod: Pod) -> Cluster | None:
        for prospect in (
            self._scaled(pod, cluster) if self.added.total() < _MOST_NEW_NODES and not pod.spec.node_name else ()
        ):
            may = not (prospect.pool_blockers or prospect.doubts) and self._has_room(prospect)
            for template in prospect.machine_choice.nodes if may else ():
                node = node_templates.with_node_name(template, f"{template.name}-{self.added.total() + 1}")
                larger = with_joined_nodes(cluster, [node])
                if (judgement := self._view.scheduler.schedule(pod, larger)) and judgement.feasible_nodes:
                    self.added[prospect.pool_status] += 1
                    self._taken.update(
                        {(prospect.pool_status, name): amount for name, amount in _takes(prospect).items()}
                    )
                    return larger
        return None

    def _has_room(self, prospect: ScaleUpOption) -> bool:
        live, fleet = prospect.pool_status, self._view.pools
        if live.karpenter_pool and fleet:
            limits = live.karpenter_pool.spec.limits
            return all(
                karpenter.compute_pool_usage(fleet, live, live.karpenter_pool, name) + self._taken[live, name] + amount
                <= to_scheduler_units(name, limits[name])
                for name, amount in _takes(prospect).items()
            )
        return live.spec.max is None or live.target_size + self.added[live] < live.spec.max


def _takes(prospect: ScaleUpOption) -> dict[str, int]:
    machine, node_pool = prospect.machine_choice.machine, prospect.pool_status.karpenter_pool
    return (
        {name: karpenter.machine_capacity_of(machine, name) for name in node_pool.spec.limits}
        if machine and node_pool
        else {}
    )
