"""A node that joins the cluster, and the pods that land on it at once."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeIndex
from unpend.model.documents import to_document
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import NodeAffinity, Pod
from unpend.model.objects.workloads import DaemonSet
from unpend.model.patches import value_at
from unpend.simulation import binding
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers import daemon_sets, pod_templates
from unpend.simulation.kubelet import MIRROR_POD_ANNOTATION

# On a new node: the position of the live node of its pool that it is modelled on.
MODEL_NODE_ANNOTATION = "unpend/like"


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
        like = node.metadata.annotations.get(MODEL_NODE_ANNOTATION, "")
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
