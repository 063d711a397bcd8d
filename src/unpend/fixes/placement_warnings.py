"""Judges the nodes on which a fix that works could place the pods.

No move knows where the pods end up: a toleration may open spot nodes as well as the ones that it was meant for. So the
search asks here once a simulation has succeeded. A warning is a `Move` that changes nothing, and only adds its risk,
its impact and its sentence to the fix.
"""

from collections.abc import Callable, Iterator

from unpend.catalog import node_labels
from unpend.catalog.platforms import find_virtual_nodes
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeIndex, NodeSet, positions_in, to_node_set, union
from unpend.fixes.moves.move import Impact, Move
from unpend.model.fixes import Risk
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS, OS_LABEL, Node
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet, StatefulSet
from unpend.model.requests import compute_requests, is_extended_resource
from unpend.scheduling.node_selection import find_nodes_selected_by
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.state import RolloutState
from unpend.text.english import format_list

_MAX_NAMED_NODES = 2


def explain_other_platform(target: FixTarget, state: RolloutState) -> str | None:
    """Says why the fix must not be offered, if a pod could land on a platform that its template never mentions."""
    nodes = state.cluster.nodes
    template_text = str(target.template).lower()
    windows_nodes = nodes.by_label(OS_LABEL).domains.get("windows", 0)
    if state.possible_nodes & windows_nodes and windows_nodes != nodes.all and "windows" not in template_text:
        platform = "Windows"
    elif state.possible_nodes & target.cluster.cached(find_virtual_nodes) and "virtual-kubelet" not in template_text:
        platform = "virtual"
    else:
        return None
    return f"it could land on a {platform} node, which nothing says that it is for"


def list_placement_warnings(target: FixTarget, moves: tuple[Move, ...], state: RolloutState) -> Iterator[Move]:
    opening_moves = [move for move in moves if move.opens_nodes]
    if opening_moves and all(move.risk != "high" for move in moves) and _can_stray_to_control_plane(target, state):
        yield _make_warning("control plane", "high", "It may then run on control plane nodes.")

    pod = next((pod for pod, _ in state.placements if pod not in state.displaced), None)
    if pod is None or not state.possible_nodes or isinstance(target.subject, DaemonSet):
        return
    placement = _Placement(target, state, target.observed_pod or pod, opens_nodes=bool(opening_moves))
    # A correction only lets the pod onto the nodes that its author chose.
    was_asked_for = bool(opening_moves) and all(move.impact is Impact.CORRECTION for move in opening_moves)
    yield from _warn_of_spot_nodes(placement, is_stateful=_is_stateful(target, pod), was_asked_for=was_asked_for)
    if not was_asked_for and not _uses_devices(pod):
        yield from _warn_of_gpu_nodes(placement)


class _Placement:
    """The nodes that a workload's pods can get with a fix, beside those that were open to them without it."""

    def __init__(self, target: FixTarget, state: RolloutState, pod_before: Pod, *, opens_nodes: bool) -> None:
        self._target = target
        self._pod_before = pod_before
        self._nodes = state.cluster.nodes
        self._possible = state.possible_nodes
        self._opened = 0
        if opens_nodes:
            closed = _find_closed_nodes(pod_before, target.cluster.nodes) | _find_closed_nodes(pod_before, self._nodes)
            self._opened = self._possible & closed

    def find_opened(self, is_of_kind: Callable[[Node], bool]) -> NodeSet:
        """The nodes of a kind that the fix opens to the pods. None count if the cluster has no other kind."""
        if not self._opened:
            return 0
        cluster = self._target.cluster
        existing = cluster.cached(_find_nodes, is_of_kind)
        if existing == cluster.nodes.all:
            return 0
        added = positions_in(self._opened & ~cluster.nodes.all)
        return self._opened & existing | to_node_set(node for node in added if is_of_kind(self._nodes[node]))

    def find_forced(self, is_of_kind: Callable[[Node], bool]) -> NodeSet:
        """The possible nodes, if all of them are of a kind to which the pods were not confined before."""
        if not all(is_of_kind(self._nodes[node]) for node in positions_in(self._possible)):
            return 0
        cluster = self._target.cluster
        selected = find_nodes_selected_by(self._pod_before, cluster.nodes)
        has_choice = selected & ~cluster.cached(_find_nodes, is_of_kind)
        return self._possible if has_choice and not self.is_running_on(is_of_kind) else 0

    def is_running_on(self, is_of_kind: Callable[[Node], bool]) -> bool:
        """Whether one of the workload's pods is on such a node already."""
        nodes = (self._target.cluster.get(Node, pod.spec.node_name) for pod in self._target.pods)
        return any(node and is_of_kind(node) for node in nodes)

    def describe(self, nodes: NodeSet, kind: str) -> str:
        count = nodes.bit_count()
        names = format_list(self._nodes.names_of(nodes, _MAX_NAMED_NODES), _MAX_NAMED_NODES, total=count)
        return f"{names} is a {kind} node" if count == 1 else f"{names} are {kind} nodes"


def _warn_of_spot_nodes(placement: _Placement, *, is_stateful: bool, was_asked_for: bool) -> Iterator[Move]:
    is_spot = node_labels.is_spot_node
    if not is_stateful and was_asked_for:
        return
    nodes = placement.find_opened(is_spot)
    if is_stateful:
        nodes = nodes or placement.find_forced(is_spot)
    if not nodes or (not is_stateful and placement.is_running_on(is_spot)):
        return
    text = f"{placement.describe(nodes, 'spot')}, which the provider can take back at two minutes' notice or less."
    if is_stateful:
        text += " This workload keeps data, and its pod is then down until it has another node."
    yield _make_warning("spot", "high" if is_stateful else "medium", text)


def _warn_of_gpu_nodes(placement: _Placement) -> Iterator[Move]:
    is_gpu = node_labels.is_gpu_node
    nodes = placement.find_opened(is_gpu) or placement.find_forced(is_gpu)
    if nodes and not placement.is_running_on(is_gpu):
        text = (
            f"{placement.describe(nodes, 'GPU')}, and this workload asks for no GPU. It would take room from the "
            "work that needs one, and can keep a costly machine from being removed."
        )
        yield _make_warning("GPU", "medium", text)


def _make_warning(subject: str, risk: Risk, text: str) -> Move:
    return Move(("warning", subject), "", risk, 0, (text,), impact=Impact.WEAKENS_GUARANTEE)


def _find_nodes(cluster: Cluster, is_of_kind: Callable[[Node], bool]) -> NodeSet:
    return to_node_set(position for position, node in enumerate(cluster.nodes) if is_of_kind(node))


def _find_closed_nodes(pod: Pod, nodes: NodeIndex) -> NodeSet:
    """The nodes that a selector, a taint or a cordon keeps the pod from."""
    tainted = nodes.find_untolerated(pod.spec.tolerations)
    return nodes.all & ~find_nodes_selected_by(pod, nodes) | tainted | nodes.cordoned


def _is_stateful(target: FixTarget, pod: Pod) -> bool:
    """An ephemeral volume has a claim too, but its data is not meant to last."""
    has_claim = any(volume.persistent_volume_claim for volume in pod.spec.volumes)
    return has_claim or isinstance(target.subject, StatefulSet)


def _uses_devices(pod: Pod) -> bool:
    return bool(pod.spec.resource_claims) or any(map(is_extended_resource, compute_requests(pod)))


def _can_stray_to_control_plane(target: FixTarget, state: RolloutState) -> bool:
    """Whether a pod outside kube-system could land on a control plane node, in a cluster that has other nodes."""
    if target.subject.namespace == "kube-system":
        return False
    nodes = state.cluster.nodes
    control_plane = union(nodes.by_label(key).nodes_with_domain for key in CONTROL_PLANE_KEYS)
    return bool(state.possible_nodes & control_plane) and control_plane != nodes.all
