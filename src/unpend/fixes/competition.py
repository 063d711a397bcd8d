"""Finds fixes that each work alone, but count on the same free resources."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

from unpend.cluster.node_sets import positions_in
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_requests
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.state import RolloutState

# Amounts by a node's position and a resource's name.
_Amounts = Counter[tuple[int, str]]


def find_competing_targets(best: Sequence[tuple[FixTarget, RolloutState]]) -> dict[FixTarget, list[FixTarget]]:
    """Returns, for each target, the others whose best fixes need the same resources as its own.

    `best` has the state in which each fix's simulation ended. The fixes' pods are placed one after another, and a
    target whose pod then fits nowhere competes with those that took the node that it had alone.
    """
    taken: _Amounts = Counter()
    # The inner dicts are sets that keep their order.
    targets_by_node: defaultdict[int, dict[FixTarget, None]] = defaultdict(dict)
    competitors: defaultdict[FixTarget, dict[FixTarget, None]] = defaultdict(dict)
    for target, state in best:
        placements = _list_placements_on_shared_nodes(target, state)
        own_requests: _Amounts = Counter()
        for pod, node in placements:
            _add_requests(own_requests, pod, node)
        for pod, simulated_node in placements:
            free_node = _find_free_node(state, pod, simulated_node, taken, own_requests)
            if free_node is not None:
                _add_requests(taken, pod, free_node)
                targets_by_node[free_node][target] = None
                continue
            for other in targets_by_node[simulated_node]:
                if other is not target:
                    competitors[target][other] = None
                    competitors[other][target] = None
    return {target: list(others) for target, others in competitors.items()}


def _list_placements_on_shared_nodes(target: FixTarget, state: RolloutState) -> list[tuple[Pod, int]]:
    """Lists where the target's pods landed. Nodes that its fix adds are left out, as no other fix counts on them."""
    existing_nodes = state.possible_nodes & target.cluster.nodes.all
    return [(pod, node) for pod, node in state.placements if not pod.spec.node_name and existing_nodes >> node & 1]


def _add_requests(amounts: _Amounts, pod: Pod, node: int) -> None:
    for resource, amount in compute_requests(pod).items():
        amounts[node, resource] += amount


def _find_free_node(
    state: RolloutState, pod: Pod, preferred_node: int, taken: _Amounts, own_requests: _Amounts
) -> int | None:
    """Finds a node on which the pod fits beside all that is `taken`.

    `state` has the target's own pods in place already, so their requests are added back to what it has free.
    """
    free = state.cluster.assigned_pods.free_resources
    requests = compute_requests(pod)
    for node in chain([preferred_node], positions_in(state.possible_nodes)):
        if all(
            free.amount_on(resource, node) + own_requests[node, resource] - taken[node, resource] >= amount
            for resource, amount in requests.items()
        ):
            return node
    return None
