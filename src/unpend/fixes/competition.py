"""Finds fixes that each work alone but count on the same room."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from unpend.admission.rollouts import State
from unpend.fixes.units import Unit
from unpend.model.node_sets import members
from unpend.model.pods import Pod
from unpend.model.requests import requests


def competitors(best: Sequence[tuple[Unit, State]]) -> dict[Unit, list[Unit]]:
    """Applies the best fixes one after another, and pairs each that then lacks room with those that took it."""
    taken: Counter[tuple[int, str]] = Counter()
    takers: dict[int, dict[Unit, None]] = {}
    found: dict[Unit, dict[Unit, None]] = {}
    for unit, state in best:
        own = [(pod, node) for pod, node in state.placements if not pod.spec.node_name and state.landing >> node & 1]
        # Nodes that a fix adds are its own.
        own = [(pod, node) for pod, node in own if node < len(unit.cluster.nodes)]
        claimed: Counter[tuple[int, str]] = Counter()
        for pod, node in own:
            claimed.update({(node, name): amount for name, amount in requests(pod).items()})
        for pod, node in own:
            place = _place(state, pod, node, taken, claimed)
            for other in takers.get(node, ()) if place is None else ():
                if other is not unit:
                    found.setdefault(unit, {})[other] = found.setdefault(other, {})[unit] = None
            if place is not None:
                taken.update({(place, name): amount for name, amount in requests(pod).items()})
                takers.setdefault(place, {})[unit] = None
    return {unit: list(others) for unit, others in found.items()}


def _place(
    state: State, pod: Pod, first: int, taken: Counter[tuple[int, str]], claimed: Counter[tuple[int, str]]
) -> int | None:
    """The room in `state` is what is left with the unit's own pods in place, so `claimed` is added back."""
    room, needs = state.cluster.residents.room, requests(pod).items()
    for node in chain([first], members(state.landing)):
        if all(
            room.free(name, node) + claimed.get((node, name), 0) - taken.get((node, name), 0) >= amount
            for name, amount in needs
        ):
            return node
    return None
