"""Compares the failing pods of a workload with those that are well: by revision, architecture, node and zone."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from unpend.catalog.machine_labels import ARCH_LABEL
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.findings import is_recent
from unpend.diagnosis.running.ages import get_reliable_time
from unpend.messages.containers.container import list_pod_containers
from unpend.messages.containers.restarts import keeps_ending
from unpend.model.objects.nodes import ZONE_LABEL, Node
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import REVISION_ANNOTATION
from unpend.simulation.controllers.fix_target import find_top_workload
from unpend.simulation.controllers.revisions import has_several_revisions
from unpend.text.english import format_count, format_list

# One pod that fails beside one that does not is always alone on its node and in its zone, which shows nothing.
_FEWEST_FOR_A_PATTERN = 2


class Contrast(NamedTuple):
    """What sets the failing pods apart."""

    sentence: str
    # If it is the architecture of their nodes: theirs, and one on which the workload runs well.
    failing_architecture: str = ""
    working_architecture: str = ""


class _Replicas(NamedTuple):
    failing: Sequence[Pod]
    well: Sequence[Pod]


def find_contrast(cluster: Cluster, pod: Pod) -> Contrast | None:
    """None unless all failing pods of its workload share something that none of its ready pods has."""
    if pod.controller is None:
        return None
    return cluster.cached(_compare_replicas, _make_workload_key(cluster, pod), _get_revision(pod))


def get_architecture(cluster: Cluster, pod: Pod) -> str:
    """That of the pod's node. Empty if it is not known."""
    return _get_node_label(cluster, pod, ARCH_LABEL)


def _compare_replicas(cluster: Cluster, workload_key: Hashable, revision: str) -> Contrast | None:
    """Places are compared within one revision, since pods of another may differ in anything."""
    replicas = cluster.cached(_sort_replicas, workload_key)
    failing = [pod for pod in replicas.failing if _get_revision(pod) == revision]
    well = [pod for pod in replicas.well if _get_revision(pod) == revision]
    if not failing:
        return None
    if well:
        same_revision = _Replicas(failing, well)
        comparisons = (_compare_architectures, _compare_nodes, _compare_zones)
        return next(filter(None, (compare(cluster, same_revision) for compare in comparisons)), None)
    if replicas.well and len(failing) == len(replicas.failing):
        # With a history, the report says what the revision changed.
        has_history = has_several_revisions(cluster, find_top_workload(cluster, failing[0]))
        return None if has_history else _describe_revisions(cluster, replicas)
    return None


def _compare_architectures(cluster: Cluster, replicas: _Replicas) -> Contrast | None:
    architecture = _find_sole_value(replicas, lambda pod: get_architecture(cluster, pod))
    if not architecture:
        return None
    working = sorted({get_architecture(cluster, pod) for pod in replicas.well})
    sentence = f"It fails only on {architecture}: {_count_ready(replicas)} on {format_list(working)}."
    return Contrast(sentence, architecture, working[0])


def _compare_nodes(_cluster: Cluster, replicas: _Replicas) -> Contrast | None:
    node_name = _find_sole_value(replicas, lambda pod: pod.spec.node_name)
    # The pods of a DaemonSet differ in nothing but their nodes.
    owner = replicas.failing[0].controller
    is_daemon = owner is not None and owner.kind == "DaemonSet"
    if not node_name or len(replicas.well if is_daemon else replicas.failing) < _FEWEST_FOR_A_PATTERN:
        return None
    return Contrast(f"It fails only on node {node_name}: {_count_ready(replicas)} on other nodes.")


def _compare_zones(cluster: Cluster, replicas: _Replicas) -> Contrast | None:
    zone = _find_sole_value(replicas, lambda pod: _get_node_label(cluster, pod, ZONE_LABEL))
    node_count = len({pod.spec.node_name for pod in replicas.failing})
    if not zone or min(node_count, len(replicas.well)) < _FEWEST_FOR_A_PATTERN:
        return None
    return Contrast(f"It fails only in zone {zone}, on {node_count} nodes: {_count_ready(replicas)} in other zones.")


def _describe_revisions(cluster: Cluster, replicas: _Replicas) -> Contrast | None:
    if not all(map(_get_revision, (*replicas.failing, *replicas.well))):
        return None
    failing = _name_revision(cluster, replicas.failing[0])
    working = format_list(_name_revision(cluster, pod) for pod in replicas.well)
    return Contrast(f"Only revision {failing} fails: {_count_ready(replicas)} with revision {working}.")


def _find_sole_value(replicas: _Replicas, read_value: Callable[[Pod], str]) -> str:
    """The value that all failing pods have and no other. Empty if there is none, or some pod's is not known."""
    failing, well = set(map(read_value, replicas.failing)), set(map(read_value, replicas.well))
    if len(failing) > 1 or failing & well or "" in well:
        return ""
    return failing.pop()


def _count_ready(replicas: _Replicas) -> str:
    count = len(replicas.well)
    return f"{format_count(count, 'pod')} {'is' if count == 1 else 'are'} ready"


def _sort_replicas(cluster: Cluster, workload_key: Hashable) -> _Replicas:
    """A pod that has not started a container, or only just, says nothing either way."""
    now = get_reliable_time(cluster)
    failing, well = [], []
    for pod in cluster.cached(_index_by_workload).get(workload_key, ()):
        if pod.is_plainly_well:
            well.append(pod)
        elif pod.is_active:
            containers = list_pod_containers(pod, cluster.events_of(pod))
            if pod.is_ready and not any(keeps_ending(container, now) for container in containers):
                well.append(pod)
            elif any(container.status.restart_count for container in containers) or _has_run_a_while(cluster, pod):
                failing.append(pod)
    return _Replicas(failing, well)


def _has_run_a_while(cluster: Cluster, pod: Pod) -> bool:
    return pod.status.phase == "Running" and not is_recent(cluster, pod.status.start_time)


def _index_by_workload(cluster: Cluster) -> dict[Hashable, list[Pod]]:
    pods_by_workload: dict[Hashable, list[Pod]] = defaultdict(list)
    for pods in cluster.pods_by_controller.values():
        pods_by_workload[_make_workload_key(cluster, pods[0])].extend(pods)
    return dict(pods_by_workload)


def _make_workload_key(cluster: Cluster, pod: Pod) -> Hashable:
    """The pods of a Deployment's ReplicaSets are replicas of each other. Those of a CronJob's Jobs are not."""
    owners = cluster.owner_chain_of(pod)
    owner = owners[1] if owners[0].kind == "ReplicaSet" and owners[1:] else owners[0]
    return pod.namespace, owner.kind, owner.name


def _get_revision(pod: Pod) -> str:
    labels = pod.metadata.labels
    if pod.controller and pod.controller.kind == "ReplicaSet":
        return pod.controller.name
    return labels.get("controller-revision-hash", "")


def _name_revision(cluster: Cluster, pod: Pod) -> str:
    owner = cluster.find_owner(pod.controller, pod.namespace) if pod.controller else None
    number = owner.metadata.annotations.get(REVISION_ANNOTATION) if owner else None
    return number or _get_revision(pod)


def _get_node_label(cluster: Cluster, pod: Pod, key: str) -> str:
    node = cluster.get(Node, pod.spec.node_name)
    return node.metadata.labels.get(key, "") if node else ""
