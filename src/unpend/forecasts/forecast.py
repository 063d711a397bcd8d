"""Each workload's outcome, from placing them all in several orders, and once more with the autoscalers' help."""

from collections import Counter
from collections.abc import Sequence
from typing import Final, Literal

import msgspec

from unpend.diagnosis.growth import Prospect, prospects
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import count, listing
from unpend.forecasts.batches import Batch
from unpend.forecasts.runs import Order, Run
from unpend.model.cluster import Cluster
from unpend.model.pods import Pod
from unpend.model.quantities import units
from unpend.pools import karpenter, templates
from unpend.pools.fleet import LivePool

Outcome = Literal["fits", "tight", "needs-scale-up", "no", "unknown"]
# How many pods may be placed in all, over the further orders.
PLACEMENTS = 6000
CUT_SHORT = "With so many pods, few other orders were tried, so a workload that fits may be tight."
_MOST_NEW_NODES = 500
_NODE_CHOICES: Final = ("any", "least loaded", "spread")
_ORDERS = [
    Order("reversed", mixed=False, nodes="spread", seed=1),
    Order("small first", mixed=True, nodes="spread", seed=2),
    Order("small first", mixed=False, nodes="least loaded", seed=3),
    Order("written", mixed=False, nodes="spread", seed=4),
    *(
        Order("shuffled", mixed=seed % 2 == 0, nodes=_NODE_CHOICES[seed % 3], seed=seed, staggered=seed % 4 < 2)
        for seed in range(5, 29)
    ),
]


class WorkloadEntry(msgspec.Struct, kw_only=True):
    kind: str
    namespace: str
    name: str
    wanted: int
    placed: int
    outcome: Outcome
    # The range of `placed` over the orders that were tried.
    fewest: int
    most: int
    summary: str = ""
    # Where it is written, for `check`.
    file: str | None = None
    line: int | None = None


class Forecast:
    def __init__(
        self, setting: Setting, cluster: Cluster, batches: Sequence[Batch], placements: int = PLACEMENTS
    ) -> None:
        """`setting` is that of the cluster before the change, and `cluster` has the change laid over it."""
        self.main = Run(setting, cluster, batches, Order()).play()
        pods = sum(len(state.placements) + state.unplaced for state in self.main.states.values())
        orders = _ORDERS[: placements // max(pods, 1)] if pods else []
        self.cut_short = bool(pods) and len(orders) < 4
        self._runs = [self.main, *(Run(setting, cluster, batches, order).play() for order in orders)]
        self._own = [batch for batch in batches if not batch.bystander]
        self._possible = any(all(run.placed(one) == one.wanted for one in self._own) for run in self._runs)
        self._scaling = _Scaling(setting._replace(cluster=cluster))
        short = any(self.main.placed(batch) < batch.wanted for batch in self._own)
        scalable = short and self._has_an_autoscaler(setting)
        self._scaled = Run(setting, cluster, batches, Order()).play(self._scaling.grow) if scalable else None

    def _has_an_autoscaler(self, setting: Setting) -> bool:
        """Not if its own pods are among those that get no node."""
        fleet = setting.fleet
        if not fleet or not any(one.pool.autoscaler for one in fleet.real):
            return False
        stuck = {pod.full_name for state in self.main.states.values() for pod in state.pending}
        own = {pod.full_name for pod in fleet.autoscaler.pods}
        return not (own and own <= stuck)

    def entry(self, batch: Batch) -> WorkloadEntry:
        counts, wanted = [run.placed(batch) for run in self._runs], batch.wanted
        outcome, summary = self._outcome(batch, counts)
        evicted = [pod.full_name for pod, by in self.main.victims.items() if by is batch]
        return WorkloadEntry(
            kind=batch.kind,
            namespace=batch.namespace,
            name=batch.name,
            wanted=wanted,
            placed=counts[0],
            outcome=outcome,
            fewest=min(counts),
            most=max(counts),
            summary=f"{summary} It preempts {listing(evicted, 3)}.".strip() if evicted else summary,
        )

    def _outcome(self, batch: Batch, counts: list[int]) -> tuple[Outcome, str]:
        fewest, most, wanted = min(counts), max(counts), batch.wanted
        if fewest == wanted:
            return "fits", ""
        if counts[0] == wanted or self._possible:
            return "tight", f"It depends on where and when the pods land: as few as {fewest} of {wanted} may be placed."
        if batch in self.main.doubted or batch.doubt:
            return "unknown", batch.doubt
        if self._scaled and self._scaled.placed(batch) == wanted:
            added = listing(f"{count(n, 'node')} to pool {live.pool.name}" for live, n in self._scaling.added.items())
            return "needs-scale-up", f"It waits for the autoscaler, which would add {added} in all."
        state = self.main.states.get(batch)
        if self._scaled and state and any(map(self._scaling.is_doubtful, state.pending[:1])):
            return "unknown", "Whether the autoscaler would add the room is unknown."
        return "no", f"Depending on the order, {fewest} to {most} of {wanted} are placed." if fewest < most else ""


class _Scaling:
    """Adds the nodes that the autoscalers would, within each pool's bounds."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self.added: Counter[LivePool] = Counter()
        self._taken: Counter[tuple[LivePool, str]] = Counter()
        self._prospects: dict[Pod, list[Prospect]] = {}

    def _scaled(self, pod: Pod, cluster: Cluster) -> list[Prospect]:
        if pod not in self._prospects:
            # The claims that were made for the pod exist only in the run's own cluster.
            setting = self._setting._replace(cluster=cluster) if pod.claim_names else self._setting
            self._prospects[pod] = [one for one in prospects(setting, pod) if one.live.pool.autoscaler]
        return self._prospects[pod]

    def is_doubtful(self, pod: Pod) -> bool:
        return any(one.helps is None for one in self._scaled(pod, self._setting.cluster))

    def grow(self, cluster: Cluster, pod: Pod) -> Cluster | None:
        for prospect in (
            self._scaled(pod, cluster) if self.added.total() < _MOST_NEW_NODES and not pod.spec.node_name else ()
        ):
            may = not (prospect.about_pool or prospect.doubts) and self._has_room(prospect)
            for template in prospect.choice.nodes if may else ():
                node = templates.named(template, f"{template.name}-{self.added.total() + 1}")
                larger = templates.with_nodes(cluster, [node])
                if (judgement := self._setting.judge(pod, larger)) and judgement.feasible:
                    self.added[prospect.live] += 1
                    self._taken.update({(prospect.live, name): amount for name, amount in _takes(prospect).items()})
                    return larger
        return None

    def _has_room(self, prospect: Prospect) -> bool:
        live, fleet = prospect.live, self._setting.fleet
        if live.node_pool and fleet:
            limits = live.node_pool.spec.limits
            return all(
                karpenter.used(fleet, live, live.node_pool, name) + self._taken[live, name] + amount
                <= units(name, limits[name])
                for name, amount in _takes(prospect).items()
            )
        return live.pool.max is None or live.size + self.added[live] < live.pool.max


def _takes(prospect: Prospect) -> dict[str, int]:
    machine, node_pool = prospect.choice.machine, prospect.live.node_pool
    return {name: karpenter.takes(machine, name) for name in node_pool.spec.limits} if machine and node_pool else {}
