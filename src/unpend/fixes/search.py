"""Best-first search: try the gentlest set of moves and, where it falls short, go on from the place where it did."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from unpend.admission.plays import Ending
from unpend.diagnosis.setting import Setting
from unpend.fixes.moves import rollouts
from unpend.fixes.moves.move import Move
from unpend.fixes.options import Option, options
from unpend.fixes.plans import Plan, plan
from unpend.fixes.trials import trial
from unpend.fixes.units import Unit
from unpend.model.changes import RISKS, Risk, fix_id
from unpend.model.node_sets import union
from unpend.model.nodes import CONTROL_PLANE_KEYS, OS
from unpend.model.platforms import virtual_nodes

_MOST_MOVES = 5


class Budget(NamedTuple):
    fixes: int
    trials: int
    # For each trial, the states to look at before turning to a sample of orders.
    states: int


class Attempt(NamedTuple):
    moves: tuple[Move, ...]
    plan: Plan
    ending: Ending


def risk_of(moves: tuple[Move, ...]) -> Risk:
    return max((move.risk for move in moves), key=RISKS.index, default="low")


def _rank(moves: tuple[Move, ...], risk: Risk = "low", cost: float = 0) -> tuple[int, float]:
    return max(RISKS.index(risk), RISKS.index(risk_of(moves))), cost + sum(move.cost for move in moves)


class Search:
    def __init__(self, setting: Setting, unit: Unit, budget: Budget) -> None:
        self._setting, self._unit, self._budget = setting, unit, budget
        self._queue: list[tuple[tuple[int, float], int, tuple[Move, ...], Option | Attempt | None]] = []
        self._order = count()
        self._tried: set[str] = set()
        self.found: list[Attempt] = []
        self.failed: list[Attempt] = []
        self.start = trial(setting, unit, [], budget.states)
        self.cut_short = False

    def run(self) -> "Search":
        if self.start.good:
            return self
        self._go_on_from((), self.start)
        self._push((), Option("medium", 4.8, lambda: ((move,) for move in rollouts.rollbacks(self._unit))))
        while self._queue and len(self.found) < self._budget.fixes:
            _, _, moves, item = heappop(self._queue)
            if isinstance(item, Option):
                for more in item.moves():
                    self._push(_joined(moves, more), None)
            elif self._is_padded(moves):
                continue
            elif item:
                self.found.append(item)
            elif len(self._tried) < self._budget.trials:
                self._try(moves)
            else:
                self.cut_short = True
        return self

    def _push(self, moves: tuple[Move, ...], item: Option | Attempt | None) -> None:
        rank = _rank(moves, item.risk, item.cost) if isinstance(item, Option) else _rank(moves)
        if len(moves) <= _MOST_MOVES and not (isinstance(item, Option) and len(self._tried) >= self._budget.trials):
            heappush(self._queue, (rank, next(self._order), moves, item))

    def _is_padded(self, moves: tuple[Move, ...]) -> bool:
        """Whether it does all that a fix does which is found already."""
        slots = {move.slot for move in moves}
        return any({move.slot for move in attempt.moves} <= slots for attempt in self.found)

    def _try(self, moves: tuple[Move, ...]) -> None:
        planned = plan(self._unit, moves)
        if planned is None or (key := fix_id(planned.changes)) in self._tried:
            return
        self._tried.add(key)
        ending = trial(self._setting, self._unit, planned.changes, self._budget.states)
        if ending.good and (stranger := self._foreign_landing(moves, ending)):
            ending = ending._replace(obstacle=f"it could land on {stranger}, which nothing says that it is for")
        if ending.good:
            # It queues again, since the trial may have shown it to be riskier than it looked.
            moves = (*moves, *self._dangerous_landings(moves, ending))
            self._push(moves, Attempt(moves, planned, ending))
            return
        self.failed.append(Attempt(moves, planned, ending))
        if not any(move.slot == "rollback" for move in moves):
            self._go_on_from(moves, ending)

    def _go_on_from(self, moves: tuple[Move, ...], ending: Ending) -> None:
        for option in options(self._setting, self._unit, ending):
            self._push(moves, option)

    def _dangerous_landings(self, moves: tuple[Move, ...], ending: Ending) -> Iterator[Move]:
        nodes = ending.state.cluster.nodes
        planes = union(nodes.by_label(key).covered for key in CONTROL_PLANE_KEYS)
        ordinary = self._unit.subject.namespace != "kube-system"
        lands_there = ending.state.landing & planes and planes != nodes.all
        if _opens_nodes(moves) and ordinary and lands_there and risk_of(moves) != "high":
            yield Move("control planes", "", "high", 0, ("It may then run on control plane nodes.",))

    def _foreign_landing(self, moves: tuple[Move, ...], ending: Ending) -> str | None:
        cluster, landing = ending.state.cluster, ending.state.landing
        if not _opens_nodes(moves):
            return None
        written, nodes = str(self._unit.template).lower(), cluster.nodes
        windows = nodes.by_label(OS).domains.get("windows", 0)
        if landing & windows and windows != nodes.all and "windows" not in written:
            return "a Windows node"
        virtual = landing & self._unit.cluster.derived(virtual_nodes)
        return "a virtual node" if virtual and "virtual-kubelet" not in written else None


def _opens_nodes(moves: tuple[Move, ...]) -> bool:
    verbs = ("select", "tolerate", "label", "uncordon", "pool")
    return any(isinstance(move.slot, tuple) and move.slot[0] in verbs for move in moves)


def _joined(moves: tuple[Move, ...], more: tuple[Move, ...]) -> tuple[Move, ...]:
    return tuple({move.slot: move for move in (*moves, *more)}.values())
