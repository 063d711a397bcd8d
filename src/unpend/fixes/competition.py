"""Finds fixes that each work alone but count on the same room."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from unpend.cluster.node_sets import positions_in
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_requests
from unpend.simulation.fix_target import FixTarget
from unpend.simulation.state import RolloutState


def find_competing_targets(best: Sequence[tuple[FixTarget, RolloutState]]) -> dict[FixTarget, list[FixTarget]]:
    """Applies the best fixes one after another, and pairs each that then lacks room with those that took it."""
    taken: Counter[tuple[int, str]] = Counter()
    takers: dict[int, dict[FixTarget, None]] = {}
    found: dict[FixTarget, dict[FixTarget, None]] = {}
    for unit, state in best:
        own = [
            (pod, node) for pod, node in state.placements if not pod.spec.node_name and state.possible_nodes >> node & 1
        ]
        # Nodes that a fix adds are its own.
        own = [(pod, node) for pod, node in own if node < len(unit.cluster.nodes)]
        claimed: Counter[tuple[int, str]] = Counter()
        for pod, node in own:
            claimed.update({(node, name): amount for name, amount in compute_requests(pod).items()})
        for pod, node in own:
            place = _place(state, pod, node, taken, claimed)
            for other in takers.get(node, ()) if place is None else ():
                if other is not unit:
                    found.setdefault(unit, {})[other] = found.setdefault(other, {})[unit] = None
            if place is not None:
                taken.update({(place, name): amount for name, amount in compute_requests(pod).items()})
                takers.setdefault(place, {})[unit] = None
    return {unit: list(others) for unit, others in found.items()}


def _place(
    state: RolloutState, pod: Pod, first: int, taken: Counter[tuple[int, str]], claimed: Counter[tuple[int, str]]
) -> int | None:
    """The room in `state` is what is left with the unit's own pods in place, so `claimed` is added back."""
    room, needs = state.cluster.assigned_pods.free_resources, compute_requests(pod).items()
    for node in chain([first], positions_in(state.possible_nodes)):
        if all(
            room.amount_on(name, node) + claimed.get((node, name), 0) - taken.get((node, name), 0) >= amount
            for name, amount in needs
        ):
            return node
    return None
