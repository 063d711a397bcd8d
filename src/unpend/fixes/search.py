"""The best-first search for sets of moves with which a workload runs.

The search keeps a queue of candidates, ordered by risk and then by cost. It starts with a simulation of the workload
as it is, and repeats these steps:

1. Where a simulation got stuck, ask `next_moves` what could get it further. Add each answer to the moves that were
   simulated, and queue the result.
2. Take the best candidate, and simulate it from the start. If the workload runs, it is a fix. If not, go to step 1.

It ends when it has enough fixes, when the queue is empty, or when its budget is spent. Fixes come out best first.

Take a Deployment of two replicas that avoid each other by node. One runs on node a. The other waits, because node b
has a taint. There is no other node.

- The first simulation gets stuck at the waiting pod. Node a suggests making the anti-affinity a preference (medium
  risk, cost 4.5), and node b suggests a toleration (medium, 3.5).
- The toleration is simulated first. It changes the template, so a rollout begins, and the first new pod lands on b.
  The second finds a pod on both nodes, and the old pod may not leave before it is placed. No diagnosis of the cluster
  could have shown this second obstacle, which exists only after the first move.
- From that place, one of the next moves is to set maxUnavailable to 1 (low, 1). With the toleration that makes a
  candidate of medium risk and cost 4.5.
- The preference ties with it and was queued earlier, so it has its turn. It fails, as the old pod's own anti-affinity
  still keeps the new pods off node a.
- Then the pair is simulated. The old pod leaves, both new pods are placed, and that is the best fix.

Most candidates are never needed, and some take long to work out on a large cluster. So step 1 queues `DeferredMoves`:
a lower bound on the risk and cost, with a generator that runs only if that bound reaches the front of the queue.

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

from collections.abc import Iterable
from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple, Self

from unpend.catalog.platforms import find_virtual_nodes
from unpend.cluster.node_sets import union
from unpend.fixes.moves.move import DeferredMoves, Impact, LowerBound, Move
from unpend.fixes.moves.rollback import defer_rollback
from unpend.fixes.next_moves import list_next_moves
from unpend.fixes.plans import ChangePlan, plan_changes
from unpend.model.fixes import RISKS, Risk, compute_fix_id
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS, OS_LABEL
from unpend.simulation.changes import simulate_changes
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.explore import SimulationResult
from unpend.view import ClusterView

_MAX_MOVES_IN_A_FIX = 5
_NO_FURTHER_MOVES = LowerBound("low", 0)
# It changes nothing, and only adds its risk and its warning to a fix.
_CONTROL_PLANE_WARNING = Move("control plane warning", "", "high", 0, ("It may then run on control plane nodes.",))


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
    return max((move.risk for move in moves), key=RISKS.index, default="low")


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
        return simulate_changes(self._view.scheduler, self._target, [], self._budget.max_states)

    def run(self) -> Self:
        if self.baseline.succeeded:
            return self
        self._go_on_from((), self.baseline)
        self._enqueue((), deferred=defer_rollback(self._target))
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
            for further_moves in candidate.deferred.move_sets:
                self._enqueue(_merge_moves(candidate.moves, further_moves))
            return
        if self._contains_known_fix(candidate.moves):
            return
        if candidate.working_attempt:
            self.working_attempts.append(candidate.working_attempt)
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
        return any({move.key for move in attempt.moves} <= keys for attempt in self.working_attempts)

    def _simulate(self, moves: tuple[Move, ...]) -> None:
        plan = plan_changes(self._target, moves)
        if plan is None:
            return
        fix_id = compute_fix_id(plan.changes)
        if fix_id in self._simulated_fix_ids:
            return
        self._simulated_fix_ids.add(fix_id)

        result = simulate_changes(self._view.scheduler, self._target, plan.changes, self._budget.max_states)
        opens_nodes = any(move.opens_nodes for move in moves)
        if result.succeeded and opens_nodes:
            result = _fail_if_on_other_platform(self._target, result)
        if not result.succeeded:
            self.failed_attempts.append(FixAttempt(moves, plan, result))
            if not any(move.is_final for move in moves):
                self._go_on_from(moves, result)
            return

        if opens_nodes and get_highest_risk(moves) != "high" and _can_stray_to_control_plane(self._target, result):
            moves = (*moves, _CONTROL_PLANE_WARNING)
        # It queues again, since the simulation may have shown it to be riskier than it looked.
        self._enqueue(moves, working_attempt=FixAttempt(moves, plan, result))

    def _go_on_from(self, moves: tuple[Move, ...], result: SimulationResult) -> None:
        for deferred in list_next_moves(self._view, self._target, result, may_add_nodes=self._budget.may_add_nodes):
            self._enqueue(moves, deferred=deferred)


def _compute_rank(moves: tuple[Move, ...], further: LowerBound) -> tuple[int, int, float]:
    risk = max(RISKS.index(further.risk), RISKS.index(get_highest_risk(moves)))
    impact = max([further.impact, *(move.impact for move in moves)])
    if RISKS[risk] == "high":
        # Whatever it is meant to do, it must not come before a safe fix that merely costs money.
        impact = Impact.WEAKENS_GUARANTEE
    return impact, risk, further.cost + sum(move.cost for move in moves)


def _merge_moves(moves: tuple[Move, ...], further_moves: tuple[Move, ...]) -> tuple[Move, ...]:
    """Joins two sets of moves. A further move takes the place of an earlier one with its key."""
    return tuple({move.key: move for move in (*moves, *further_moves)}.values())


def _fail_if_on_other_platform(target: FixTarget, result: SimulationResult) -> SimulationResult:
    """Turns a success into a failure if a pod could land on a platform that its template never mentions."""
    nodes = result.state.cluster.nodes
    possible_nodes = result.state.possible_nodes
    template_text = str(target.template).lower()
    windows_nodes = nodes.by_label(OS_LABEL).domains.get("windows", 0)
    if possible_nodes & windows_nodes and windows_nodes != nodes.all and "windows" not in template_text:
        platform = "Windows"
    elif possible_nodes & target.cluster.cached(find_virtual_nodes) and "virtual-kubelet" not in template_text:
        platform = "virtual"
    else:
        return result
    return result._replace(failure_reason=f"it could land on a {platform} node, which nothing says that it is for")


def _can_stray_to_control_plane(target: FixTarget, result: SimulationResult) -> bool:
    """Whether a pod outside kube-system could land on a control plane node, in a cluster that has other nodes."""
    if target.subject.namespace == "kube-system":
        return False
    nodes = result.state.cluster.nodes
    control_plane = union(nodes.by_label(key).nodes_with_domain for key in CONTROL_PLANE_KEYS)
    return bool(result.state.possible_nodes & control_plane) and control_plane != nodes.all
