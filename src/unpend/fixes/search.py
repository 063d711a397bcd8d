"""Best-first search: try the gentlest set of moves and, where it falls short, go on from the place where it did."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from unpend.catalog.platforms import find_virtual_nodes
from unpend.cluster.node_sets import union
from unpend.fixes.moves import rollouts
from unpend.fixes.moves.move import Move
from unpend.fixes.next_moves import DeferredMoves, list_next_moves
from unpend.fixes.plans import ChangePlan, plan_changes
from unpend.model.fixes import RISKS, Risk, compute_fix_id
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS, OS_LABEL
from unpend.simulation.changes import simulate_changes
from unpend.simulation.explore import SimulationResult
from unpend.simulation.fix_target import FixTarget
from unpend.view import ClusterView

_MOST_MOVES = 5


class SearchBudget(NamedTuple):
    max_fixes: int
    max_simulations: int
    # For each trial, the states to look at before turning to a sample of orders.
    max_states: int
    # Whether there is time to try new nodes, which are tried against every waiting pod.
    may_add_nodes: bool


class FixAttempt(NamedTuple):
    moves: tuple[Move, ...]
    plan: ChangePlan
    result: SimulationResult


def get_highest_risk(moves: tuple[Move, ...]) -> Risk:
    return max((move.risk for move in moves), key=RISKS.index, default="low")


def _rank(moves: tuple[Move, ...], risk: Risk = "low", cost: float = 0) -> tuple[int, float]:
    return max(RISKS.index(risk), RISKS.index(get_highest_risk(moves))), cost + sum(move.cost for move in moves)


class FixSearch:
    def __init__(self, view: ClusterView, unit: FixTarget, budget: SearchBudget) -> None:
        self._view, self._unit, self._budget = view, unit, budget
        self._queue: list[tuple[tuple[int, float], int, tuple[Move, ...], DeferredMoves | FixAttempt | None]] = []
        self._order = count()
        self._tried: set[str] = set()
        self.working_attempts: list[FixAttempt] = []
        self.failed_attempts: list[FixAttempt] = []
        self.baseline = simulate_changes(view.scheduler, unit, [], budget.max_states)
        self.cut_short = False

    def run(self) -> "FixSearch":
        if self.baseline.succeeded:
            return self
        self._go_on_from((), self.baseline)
        self._push(
            (), DeferredMoves("medium", 4.8, lambda: ((move,) for move in rollouts.suggest_rollback(self._unit)))
        )
        while self._queue and len(self.working_attempts) < self._budget.max_fixes:
            _, _, moves, item = heappop(self._queue)
            if isinstance(item, DeferredMoves):
                for more in item.list_move_sets():
                    self._push(_joined(moves, more), None)
            elif self._is_padded(moves):
                continue
            elif item:
                self.working_attempts.append(item)
            elif len(self._tried) < self._budget.max_simulations:
                self._try(moves)
            else:
                self.cut_short = True
        return self

    def _push(self, moves: tuple[Move, ...], item: DeferredMoves | FixAttempt | None) -> None:
        rank = _rank(moves, item.min_risk, item.min_cost) if isinstance(item, DeferredMoves) else _rank(moves)
        if len(moves) <= _MOST_MOVES and not (
            isinstance(item, DeferredMoves) and len(self._tried) >= self._budget.max_simulations
        ):
            heappush(self._queue, (rank, next(self._order), moves, item))

    def _is_padded(self, moves: tuple[Move, ...]) -> bool:
        """Whether it does all that a fix does which is found already."""
        slots = {move.key for move in moves}
        return any({move.key for move in attempt.moves} <= slots for attempt in self.working_attempts)

    def _try(self, moves: tuple[Move, ...]) -> None:
        planned = plan_changes(self._unit, moves)
        if planned is None or (key := compute_fix_id(planned.changes)) in self._tried:
            return
        self._tried.add(key)
        ending = simulate_changes(self._view.scheduler, self._unit, planned.changes, self._budget.max_states)
        if ending.succeeded and (stranger := self._foreign_landing(moves, ending)):
            ending = ending._replace(failure_reason=f"it could land on {stranger}, which nothing says that it is for")
        if ending.succeeded:
            # It queues again, since the trial may have shown it to be riskier than it looked.
            moves = (*moves, *self._dangerous_landings(moves, ending))
            self._push(moves, FixAttempt(moves, planned, ending))
            return
        self.failed_attempts.append(FixAttempt(moves, planned, ending))
        if not any(move.key == "rollback" for move in moves):
            self._go_on_from(moves, ending)

    def _go_on_from(self, moves: tuple[Move, ...], ending: SimulationResult) -> None:
        for option in list_next_moves(self._view, self._unit, ending, may_add_nodes=self._budget.may_add_nodes):
            self._push(moves, option)

    def _dangerous_landings(self, moves: tuple[Move, ...], ending: SimulationResult) -> Iterator[Move]:
        nodes = ending.state.cluster.nodes
        planes = union(nodes.by_label(key).nodes_with_domain for key in CONTROL_PLANE_KEYS)
        ordinary = self._unit.subject.namespace != "kube-system"
        lands_there = ending.state.possible_nodes & planes and planes != nodes.all
        if _opens_nodes(moves) and ordinary and lands_there and get_highest_risk(moves) != "high":
            yield Move("control planes", "", "high", 0, ("It may then run on control plane nodes.",))

    def _foreign_landing(self, moves: tuple[Move, ...], ending: SimulationResult) -> str | None:
        cluster, landing = ending.state.cluster, ending.state.possible_nodes
        if not _opens_nodes(moves):
            return None
        written, nodes = str(self._unit.template).lower(), cluster.nodes
        windows = nodes.by_label(OS_LABEL).domains.get("windows", 0)
        if landing & windows and windows != nodes.all and "windows" not in written:
            return "a Windows node"
        virtual = landing & self._unit.cluster.cached(find_virtual_nodes)
        return "a virtual node" if virtual and "virtual-kubelet" not in written else None


def _opens_nodes(moves: tuple[Move, ...]) -> bool:
    verbs = ("select", "tolerate", "label", "uncordon", "pool")
    return any(isinstance(move.key, tuple) and move.key[0] in verbs for move in moves)


def _joined(moves: tuple[Move, ...], more: tuple[Move, ...]) -> tuple[Move, ...]:
    return tuple({move.key: move for move in (*moves, *more)}.values())
