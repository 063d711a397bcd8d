"""The node that a pool would add, and the pods that would land on it at once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.platforms import SIMULATED_NODE_ANNOTATION
from unpend.catalog.pool_definitions import PoolChange
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeIndex, first_position, positions_in
from unpend.model.documents import to_document
from unpend.model.meta import ObjectMeta
from unpend.model.objects.nodes import HOSTNAME_LABEL, OS_LABEL, ZONE_LABEL, Node, NodeSpec, NodeStatus, Taint
from unpend.model.objects.pods import NodeAffinity, Pod
from unpend.model.objects.workloads import DaemonSet
from unpend.model.patches import value_at
from unpend.model.requests import compute_request
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import NodeSize
from unpend.simulation import binding
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers import daemon_sets, pod_templates
from unpend.simulation.kubelet import MIRROR_POD_ANNOTATION

ARCH_LABEL = "kubernetes.io/arch"
# On a new node: the live node of its pool that it is modelled on.
_LIKE = "unpend/like"
_PASSING = re.compile(
    r"node\.kubernetes\.io/|node\.cloudprovider\.|(startup|status|ignore)-taint\.|karpenter\.sh/|"
    r"(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler|node\.cilium\.io/agent-not-ready"
)
# Storage drivers repeat a node's zone under keys of their own.
_DRIVER_ZONES = {
    "eks": "topology.ebs.csi.aws.com/zone",
    "gke": "topology.gke.io/zone",
    "aks": "topology.disk.csi.azure.com/zone",
}


def build_template_nodes(
    fleet: NodePools, live: PoolStatus, size: NodeSize | None, change: PoolChange | None = None
) -> list[Node]:
    """One for each of the pool's zones. With no size, a node has no room, and tells only of its labels and taints."""
    cluster, pool = fleet.cluster, live.spec
    change = change or PoolChange(pool)
    by_zone: dict[str, list[Node]] = {zone: [] for zone in pool.zones}
    for node in (cluster.nodes[at] for at in positions_in(live.nodes)):
        by_zone.setdefault(node.metadata.labels.get(ZONE_LABEL, ""), []).append(node)
    own = [node for nodes in by_zone.values() for node in nodes]
    machine_type = change.machine_type or pool.machine_type
    machine = (
        fleet.catalog.find(machine_type)
        if machine_type and (change.machine_type or not own or live.is_defined_in_files)
        else None
    )
    typed = ({INSTANCE_TYPE_LABEL: machine_type} if machine_type else {}) | (
        {ARCH_LABEL: machine.arch} if machine else {}
    )
    taints = pool.taints if live.is_defined_in_files or live.karpenter_pool or not own else _common_taints(own)
    taints = drop_temporary_taints(fleet, tuple(one for one in taints if one not in change.dropped_taints))
    found = []
    for zone, nodes in sorted(by_zone.items()) or [("", [])]:
        labels = (
            {OS_LABEL: "linux"} | find_common_labels(nodes or own) | pool.labels | typed | dict(change.added_labels)
        )
        found.append(build_template_node(live, zone, labels, taints, size))
    return found


def drop_temporary_taints(fleet: NodePools, taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
    """Less those that report a node's state, or that it has only while it starts."""
    return tuple(
        one for one in taints if not _PASSING.match(one.key) and one.key not in fleet.autoscaler.temporary_taint_keys
    )


def build_template_node(
    live: PoolStatus, zone: str, labels: dict[str, str], taints: tuple[Taint, ...], size: NodeSize | None
) -> Node:
    pool = live.spec
    zoned = dict.fromkeys([ZONE_LABEL, *filter(None, [_DRIVER_ZONES.get(pool.platform)])], zone) if zone else {}
    marks = {SIMULATED_NODE_ANNOTATION: pool.name} | ({_LIKE: str(first_position(live.nodes))} if live.nodes else {})
    status = NodeStatus(allocatable=size.allocatable, capacity=size.capacity) if size else NodeStatus()
    node = Node(
        ObjectMeta(labels=labels | zoned, annotations=marks), api_version="v1", spec=NodeSpec(taints), status=status
    )
    stem = re.sub(r"[^a-z0-9]+", "-", f"{pool.name.rpartition('/')[2][:36]}-{zone[-14:]}".lower()).strip("-")
    return with_node_name(node, f"new-{stem}")


def with_node_name(node: Node, name: str) -> Node:
    return replace(
        node, metadata=replace(node.metadata, name=name, labels=node.metadata.labels | {HOSTNAME_LABEL: name})
    )


def find_common_labels(nodes: Sequence[Node]) -> dict[str, str]:
    return dict(sorted(set.intersection(*(set(node.metadata.labels.items()) for node in nodes)))) if nodes else {}


def _common_taints(nodes: Sequence[Node]) -> tuple[Taint, ...]:
    return tuple(taint for taint in nodes[0].spec.taints if all(taint in node.spec.taints for node in nodes))


def with_joined_nodes(cluster: Cluster, nodes: Sequence[Node]) -> Cluster:
    """The cluster once they have joined, each with its DaemonSets' pods and its static pods."""
    grown = cluster.with_objects(nodes)
    position = grown.nodes.position
    return grown.with_pods(
        [binding.bind_pod(pod, grown, position[node.name]) for node, pod in list_daemon_and_static_pods(cluster, nodes)]
    )


def list_daemon_and_static_pods(cluster: Cluster, nodes: Sequence[Node]) -> Iterator[tuple[Node, Pod]]:
    index = NodeIndex(nodes)
    for node in index:
        like = node.metadata.annotations.get(_LIKE, "")
        beside = cluster.assigned_pods.on_node(int(like)) if like.isdecimal() else None
        yield from ((node, pod) for pod in beside or () if MIRROR_POD_ANNOTATION in pod.metadata.annotations)
        for pod, whole in cluster.cached(_daemon_pods):
            # A pod's pin has overwritten its DaemonSet's affinity, so the pool's own nodes must show that it applies.
            shown = whole or beside is None or any(one.controller == pod.controller for one in beside)
            if shown and daemon_sets.find_daemon_nodes(pod, index) >> index.position[node.name] & 1:
                yield node, pod


def _daemon_pods(cluster: Cluster) -> list[tuple[Pod, bool]]:
    """One for each DaemonSet, unpinned, and whether its template was there to say where it goes."""
    found = {}
    for (namespace, kind, name), pods in cluster.pods_by_controller.items():
        if kind == "DaemonSet":
            affinity = replace(pods[0].spec.affinity, node_affinity=NodeAffinity())
            found[namespace, name] = (
                Pod(pods[0].metadata, spec=replace(pods[0].spec, node_name="", affinity=affinity)),
                False,
            )
    for one in cluster.all(DaemonSet):
        seen = found.get((one.namespace, one.name), (None,))[0]
        with suppress(AdmissionError):
            template = value_at(to_document(one), ("spec", "template")) or {}
            pod = pod_templates.build_pod_from_template(cluster, template, one.namespace, "new", seen)
            found[one.namespace, one.name] = Pod(replace(pod.metadata, name=one.name), spec=pod.spec), True
    return list(found.values())


def sum_requests(pods: Iterable[Pod], resource: str) -> int:
    return sum(compute_request(pod, resource, placed=False) for pod in pods)
