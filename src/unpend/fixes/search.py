"""The best-first search for sets of moves with which a workload runs.

The search keeps a queue of candidates, ordered by impact, then by risk and then by cost. It starts with a simulation of
the workload as it is, and repeats these steps:

1. Where a simulation got stuck, ask `next_moves` what could get it further. Add each answer to the moves that were
   simulated, and queue the result.
2. Take the best candidate, and simulate it from the start. If the workload does not run, go to step 1.
3. If it runs, look at what only the simulation shows, such as a database that may land on a spot node. That adds a
   warning, which can send the candidate back in the queue. Once it reaches the front again, it is a fix.

It ends when it has enough fixes, when the queue is empty, or when its budget is spent. Fixes come out best first.
A rollback and the correction of a unit answer no particular obstacle, so they are queued at the start.

Take a Deployment of two replicas that avoid each other by node. One runs on node a. The other waits, because node b
has a taint that names their team. There is no other node.

- The first simulation gets stuck at the waiting pod. Node a suggests making the anti-affinity a preference, which
  weakens a guarantee. Node b suggests a toleration, which is free.
- The toleration is simulated first. It changes the template, so a rollout begins, and the first new pod lands on b.
  The second finds a pod on both nodes, and the old pod may not leave before it is placed. No diagnosis of the cluster
  could have shown this second obstacle, which exists only after the first move.
- From that place, one of the next moves is to set maxUnavailable to 1. The pair is still free, so it is next. The old
  pod leaves, both new pods are placed, and that is the best fix.
- The preference is simulated only if more fixes are wanted. Were b a spot node, the pair would get a warning and
  weaken a guarantee too, and risk and cost would decide between the two.

Most candidates are never needed, and some take long to work out on a large cluster. So step 1 queues `DeferredMoves`:
a lower bound on the impact, risk and cost, with a generator that runs only if that bound reaches the front.

The search knows nothing about single moves. It relies on what each of them guarantees:

- It is safe to suggest. The simulation checks that pods are placed, not that they still do their job, so a move never
  drops a GPU, tolerates a broken node or touches a bound claim.
- It tells all that it does. Only its patch and its changes are simulated, and the user gets exactly those.
- It stands without the move that it replaces. Its patch is built for the template as the user has it, after the other
  moves of its fix, although the stuck pod that it was shown came from the changed template.
- It is no better than the bound under which it was deferred. Otherwise a worse fix is listed before it.
- It depends on nothing but its arguments, and comes in a fixed order. Ties go to the candidate that was queued first,
  and a fix must have the same id in the run that applies it.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, NamedTuple, Self

from unpend.diagnosis.typos import list_unit_slips
from unpend.fixes.moves.move import DeferredMoves, Impact, LowerBound, Move
from unpend.fixes.next_moves import list_next_moves
from unpend.fixes.placement_warnings import explain_other_platform, list_placement_warnings
from unpend.fixes.plans import ChangePlan, plan_changes
from unpend.model.fixes import RISKS, Change, Risk, compute_fix_id, max_risk, reference_to
from unpend.model.patches import make_set_operation
from unpend.model.templates import (
    read_template_pod,
)
from unpend.simulation.changes import simulate_changes
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.controllers.revisions import has_several_revisions
from unpend.simulation.explore import SimulationResult
from unpend.view import ClusterView

if TYPE_CHECKING:
    from unpend.diagnosis.unit_slips import UnitSlip

_MAX_MOVES_IN_A_FIX = 5
_NO_FURTHER_MOVES = LowerBound("low", 0)


class SearchBudget(NamedTuple):
    """How much work the search for one workload may do."""

    max_fixes: int
    max_simulations: int
    # For each simulation, the states to look at before turning to a sample of orders.
    max_states: int
    # Whether there is time to try new nodes, which are tried against every waiting pod.
    may_add_nodes: bool


class FixAttempt(NamedTuple):
    """A set of moves that was simulated, with the changes that carry it out."""

    moves: tuple[Move, ...]
    plan: ChangePlan
    result: SimulationResult


class _Candidate(NamedTuple):
    """An entry of the queue. With neither of the last two fields, its moves wait to be simulated."""

    # The impact, the risk's position in RISKS, and the cost.
    rank: tuple[int, int, float]
    # Breaks every tie, so the fields below are never compared.
    sequence_number: int
    moves: tuple[Move, ...]
    # Further moves, which have yet to be worked out and added.
    deferred: DeferredMoves | None
    # The moves work, and wait only for better candidates to have their turn.
    working_attempt: FixAttempt | None


def get_highest_risk(moves: tuple[Move, ...]) -> Risk:
    return max_risk(*(move.risk for move in moves))


class FixSearch:
    """The search for one workload. After `run`, `working_attempts` holds the fixes, best first."""

    def __init__(self, view: ClusterView, target: FixTarget, budget: SearchBudget) -> None:
        self._view = view
        self._target = target
        self._budget = budget
        self._queue: list[_Candidate] = []
        self._sequence_numbers = count()
        self._simulated_fix_ids: set[str] = set()
        self.working_attempts: list[FixAttempt] = []
        self.failed_attempts: list[FixAttempt] = []
        # Whether the budget ran out while candidates were left.
        self.cut_short = False

    @cached_property
    def baseline(self) -> SimulationResult:
        """What happens if nothing is changed."""
        return self._simulate_changes([])

    @cached_property
    def _unit_slips(self) -> "list[UnitSlip]":
        workload = self._target.subject
        return list_unit_slips(self._view, read_template_pod(workload), workload)

    def run(self) -> Self:
        if self.baseline.succeeded:
            return self
        if self._unit_slips:
            from unpend.fixes.moves.unit_slips import suggest_corrected_units

            self._enqueue(tuple(suggest_corrected_units(self._unit_slips)))
        self._go_on_from((), self.baseline)
        if has_several_revisions(self._target.cluster, self._target.subject):
            from unpend.fixes.moves.revisions import defer_revision_moves

            self._enqueue((), deferred=defer_revision_moves(self._target, self.baseline))
        if self._target.cron_job:
            from unpend.fixes.job_piles import defer_clearing

            self._enqueue((), deferred=defer_clearing(self._target))
        return self._work_through_queue()

    def run_from(self, alternatives: Iterable[Move]) -> Self:
        """Searches for fixes that hold one of these moves, whether or not the workload's pods are placed without it."""
        for move in alternatives:
            self._enqueue((move,))
        return self._work_through_queue()

    def _work_through_queue(self) -> Self:
        while self._queue and len(self.working_attempts) < self._budget.max_fixes:
            self._advance(heappop(self._queue))
        return self

    def _advance(self, candidate: _Candidate) -> None:
        """Takes the best candidate one stage further: it is worked out, then simulated, and then listed."""
        if candidate.deferred:
            excluded_keys = {key for move in candidate.moves for key in move.excluded_keys}
            for further_moves in candidate.deferred.move_sets:
                if not any(move.key in excluded_keys for move in further_moves):
                    self._enqueue(_merge_moves(candidate.moves, further_moves))
            return
        if self._contains_known_fix(candidate.moves):
            return
        if candidate.working_attempt:
            self.working_attempts.append(candidate.working_attempt)
            if any(move.ends_search for move in candidate.moves):
                self._queue.clear()
        elif self._is_budget_spent:
            self.cut_short = True
        else:
            self._simulate(candidate.moves)

    @property
    def _is_budget_spent(self) -> bool:
        return len(self._simulated_fix_ids) >= self._budget.max_simulations

    def _enqueue(
        self,
        moves: tuple[Move, ...],
        *,
        deferred: DeferredMoves | None = None,
        working_attempt: FixAttempt | None = None,
    ) -> None:
        # A fix that works is kept, although a warning that was added to it counts as one more move.
        if len(moves) > _MAX_MOVES_IN_A_FIX and not working_attempt:
            return
        if deferred and self._is_budget_spent:
            self.cut_short = True
            return
        rank = _compute_rank(moves, deferred.bound if deferred else _NO_FURTHER_MOVES)
        heappush(self._queue, _Candidate(rank, next(self._sequence_numbers), moves, deferred, working_attempt))

    def _contains_known_fix(self, moves: tuple[Move, ...]) -> bool:
        """Whether the moves change every setting that a better fix changes, which makes them not worth listing."""
        keys = {move.key for move in moves}
        # A warning has no title, and changes no setting.
        return any({move.key for move in attempt.moves if move.title} <= keys for attempt in self.working_attempts)

    def _simulate(self, moves: tuple[Move, ...]) -> None:
        plan = plan_changes(self._target, moves)
        if plan is None:
            return
        fix_id = compute_fix_id(plan.changes)
        if fix_id in self._simulated_fix_ids:
            return
        self._simulated_fix_ids.add(fix_id)

        result = self._simulate_changes(plan.changes)
        if not result.succeeded:
            self.failed_attempts.append(FixAttempt(moves, plan, result))
            if not any(move.is_final for move in moves):
                self._go_on_from(moves, result)
            return
        if objection := self._find_objection(moves, plan, result):
            self.failed_attempts.append(FixAttempt(moves, plan, result._replace(failure_reason=objection)))
            return

        moves = (*moves, *self._list_warnings(moves, result))
        # It queues again, since the simulation may have shown it to be worse than it looked.
        self._enqueue(moves, working_attempt=FixAttempt(moves, plan, result))

    def _simulate_changes(self, changes: Sequence[Change]) -> SimulationResult:
        return simulate_changes(self._view.scheduler, self._target, changes, self._budget.max_states)

    def _find_objection(self, moves: tuple[Move, ...], plan: ChangePlan, result: SimulationResult) -> str | None:
        """A clause on why moves that place the pods are still no fix."""
        if any(move.opens_nodes for move in moves) and (platform := explain_other_platform(self._target, result.state)):
            return platform
        replicas = max(move.autoscaled_replicas for move in moves)
        if not replicas:
            return None
        patch = [make_set_operation(self._target.document, ("spec", "replicas"), replicas)]
        scale_up = Change("patch", reference_to(self._target.subject), patch)
        if self._simulate_changes([*plan.changes, scale_up]).succeeded:
            return None
        return f"its HorizontalPodAutoscaler would want {replicas} replicas, and they would not all get a node"

    def _list_warnings(self, moves: tuple[Move, ...], result: SimulationResult) -> Iterator[Move]:
        yield from list_placement_warnings(self._target, moves, result.state)
        if self._unit_slips:
            from unpend.fixes.moves.unit_slips import warn_of_kept_slips

            yield from warn_of_kept_slips(self._unit_slips, result.state)

    def _go_on_from(self, moves: tuple[Move, ...], result: SimulationResult) -> None:
        for deferred in list_next_moves(self._view, self._target, result, may_add_nodes=self._budget.may_add_nodes):
            self._enqueue(moves, deferred=deferred)


def _compute_rank(moves: tuple[Move, ...], further: LowerBound) -> tuple[int, int, float]:
    risk = max_risk(further.risk, get_highest_risk(moves))
    impact = max([further.impact, *(move.impact for move in moves)])
    if risk == "high":
        # Whatever it is meant to do, it must not come before a safe fix that merely costs money.
        impact = Impact.WEAKENS_GUARANTEE
    return impact, RISKS.index(risk), further.cost + sum(move.cost for move in moves)


def _merge_moves(moves: tuple[Move, ...], further_moves: tuple[Move, ...]) -> tuple[Move, ...]:
    """Joins two sets of moves. A further move takes the place of an earlier one with its key."""
    return tuple({move.key: move for move in (*moves, *further_moves)}.values())
