"""A node that joins the cluster, and the pods that land on it at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeIndex
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import NodeAffinity, Pod
from unpend.model.objects.workloads import DaemonSet
from unpend.model.templates import (
    read_template,
)
from unpend.simulation import binding
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers import daemon_sets, pod_templates
from unpend.simulation.controllers.revisions import SIMULATED_HASH
from unpend.simulation.kubelet import MIRROR_POD_ANNOTATION

# On a new node: the position of the live node of its pool that it is modelled on.
MODEL_NODE_ANNOTATION = "unpend/like"


class _DaemonPod(NamedTuple):
    """A DaemonSet's pod, not yet pinned to any node."""

    pod: Pod
    # If not, it is a copy of a live pod, whose pin has overwritten the DaemonSet's own node affinity.
    is_from_template: bool


def with_joined_nodes(cluster: Cluster, nodes: Sequence[Node]) -> Cluster:
    """The cluster once the nodes have joined, each with its DaemonSets' pods and its static pods."""
    grown = cluster.with_objects(nodes)
    position = grown.nodes.position
    return grown.with_pods(
        [binding.bind_pod(pod, grown, position[node.name]) for node, pod in list_daemon_and_static_pods(cluster, nodes)]
    )


def list_daemon_and_static_pods(cluster: Cluster, nodes: Sequence[Node]) -> Iterator[tuple[Node, Pod]]:
    """The pods that each new node would start with. Its static pods are those of the node that it is modelled on."""
    index = NodeIndex(nodes)
    for node in index:
        model = node.metadata.annotations.get(MODEL_NODE_ANNOTATION, "")
        model_pods = cluster.assigned_pods.on_node(int(model)) if model.isdecimal() else []
        yield from ((node, pod) for pod in model_pods if MIRROR_POD_ANNOTATION in pod.metadata.annotations)
        for pod, is_from_template in cluster.cached(_list_daemon_pods):
            # Without the DaemonSet's affinity, the pool's own node must show that it applies.
            needs_evidence = model.isdecimal() and not is_from_template
            if needs_evidence and not any(model_pod.controller == pod.controller for model_pod in model_pods):
                continue
            if daemon_sets.find_daemon_nodes(pod, index) & index.named(node.name):
                yield node, pod


def _list_daemon_pods(cluster: Cluster) -> list[_DaemonPod]:
    """Gives one pod for each DaemonSet, also for those that are known only by their pods."""
    by_name: dict[tuple[str, str], _DaemonPod] = {}
    for (namespace, kind, name), pods in cluster.pods_by_controller.items():
        if kind == "DaemonSet":
            affinity = replace(pods[0].spec.affinity, node_affinity=NodeAffinity())
            unpinned = Pod(pods[0].metadata, spec=replace(pods[0].spec, node_name="", affinity=affinity))
            by_name[namespace, name] = _DaemonPod(unpinned, is_from_template=False)
    for daemon_set in cluster.all(DaemonSet):
        key = daemon_set.namespace, daemon_set.name
        observed = by_name[key].pod if key in by_name else None
        template = read_template(daemon_set)
        try:
            pod = pod_templates.build_pod_from_template(
                cluster, template, daemon_set.namespace, SIMULATED_HASH, observed
            )
        except AdmissionError:
            continue
        named = Pod(replace(pod.metadata, name=daemon_set.name), spec=pod.spec)
        by_name[key] = _DaemonPod(named, is_from_template=True)
    return list(by_name.values())
