"""The DaemonSet controller: which nodes get a pod, what it adds to each, and how it updates them."""

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeIndex, NodeSet
from unpend.model.objects.nodes import Toleration
from unpend.model.objects.pods import NodeAffinity, Pod
from unpend.model.objects.workloads import PodController
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from unpend.scheduling.node_selection import find_nodes_selected_by
from unpend.simulation.controllers import pod_templates
from unpend.simulation.controllers.revisions import SIMULATED_HASH, find_hash_of_template, read_pod_hash
from unpend.simulation.controllers.workload_update import WorkloadUpdate
from unpend.simulation.pinning import pinned_node_of
from unpend.simulation.rollout_limits import count_concurrent_daemon_updates
from unpend.simulation.state import RolloutState

# The node conditions that every DaemonSet's pod tolerates, each with the effect of its taint.
_TOLERATED_CONDITIONS = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}


def with_daemon_tolerations(pod: Pod) -> Pod:
    return Pod(pod.metadata, spec=replace(pod.spec, tolerations=_list_tolerations(pod)))


def _list_tolerations(pod: Pod) -> tuple[Toleration, ...]:
    effects = dict(_TOLERATED_CONDITIONS)
    if pod.spec.host_network:
        effects["network-unavailable"] = "NoSchedule"
    added = [Toleration(f"node.kubernetes.io/{name}", "Exists", "", effect) for name, effect in effects.items()]
    tolerations = []
    for written in pod.spec.tolerations:
        # An added toleration takes the place of one that differs only in its time limit.
        unlimited = replace(written, toleration_seconds=None)
        tolerations.append(unlimited if unlimited in added else written)
    return tuple(dict.fromkeys(tolerations + added))


def find_selected_nodes(pod: Pod, nodes: NodeIndex) -> NodeSet:
    """The nodes that the template's own selectors allow."""
    return find_nodes_selected_by(pod, nodes) & (nodes.named(pod.spec.node_name) if pod.spec.node_name else nodes.all)


def find_daemon_nodes(pod: Pod, nodes: NodeIndex) -> NodeSet:
    """The nodes for which a pod of this template is created. Resources and ports play no part."""
    tainted = nodes.find_untolerated(_list_tolerations(pod))
    return find_selected_nodes(pod, nodes) & ~tainted


def has_max_surge(workload: PodController) -> bool:
    update = workload.spec.update_strategy.rolling_update
    return bool(update and str(update.max_surge or 0).rstrip("%") != "0")


def build_start_state(update: WorkloadUpdate, cluster: Cluster, *, keeps_nodes: bool = False) -> RolloutState:
    """Wants one pod for each eligible node, and deletes the pods of other nodes.

    With `keeps_nodes`, a node that has a pod now is taken to need one, eligible or not.
    """
    target, daemon_set = update.target, update.updated
    template = update.new_template or target.template
    written_pod = pod_templates.build_pod_from_template(
        cluster, template, daemon_set.namespace, SIMULATED_HASH, target.observed_pod
    )
    written_pod = pod_templates.as_seen_by_daemon_set(cluster, written_pod, template)
    node_names: list[str | None] = [*cluster.nodes.names_of(find_daemon_nodes(written_pod, cluster.nodes))]
    pods_by_node: dict[str | None, list[Pod]] = {}
    for pod in target.pods:
        pods_by_node.setdefault(pod.spec.node_name or pinned_node_of(pod), []).append(pod)
    if keeps_nodes:
        node_names = list(dict.fromkeys([*pods_by_node, *node_names]))

    new_pod = with_daemon_tolerations(target.build_pod(cluster, template))
    rolls = update.new_template is not None and daemon_set.spec.update_strategy.type != "OnDelete"
    restored_hash = find_hash_of_template(cluster, daemon_set, update.new_template)
    awaiting_rollout = update.find_pods_awaiting_rollout()
    pending, not_created, replacements, superseded, deleted = [], [], [], [], []
    for node_name in node_names:
        pods = pods_by_node.pop(node_name, [])
        outdated = [pod for pod in pods if rolls and read_pod_hash(pod) != restored_hash]
        # A rollout replaces a pod that is not ready at once, whatever its limits.
        doomed = [pod for pod in pods if pod in update.deleted_pods or (pod in outdated and not pod.is_ready)]
        if rolls and (restored := [pod for pod in pods if pod not in outdated and pod not in doomed]):
            deleted += [pod for pod in pods if pod not in restored]
            pending += [pod for pod in restored if not pod.spec.node_name]
        elif doomed or not pods:
            deleted += doomed
            # In the middle of a surge, a node has two pods.
            superseded += [pod for pod in pods if pod not in doomed and pod.spec.node_name]
            not_created.append(_with_node_pin(new_pod, node_name))
        elif rolls or all(pod in awaiting_rollout and pod.spec.node_name for pod in pods):
            replacements.append((pods[0], _with_node_pin(new_pod, node_name)))
        else:
            pending += [pod for pod in pods if not pod.spec.node_name]
    deleted += [pod for pods in pods_by_node.values() for pod in pods]
    return RolloutState(
        cluster,
        pending=tuple(pending),
        not_created=tuple(not_created),
        available_count=len(node_names) - len(pending) - len(not_created) - len(replacements),
        replacements=tuple(replacements),
        max_concurrent_updates=count_concurrent_daemon_updates(daemon_set, len(node_names)),
        uses_surge=has_max_surge(daemon_set),
        superseded=tuple(superseded),
    ).with_pods_deleted(deleted)


def _with_node_pin(pod: Pod, node_name: str | None) -> Pod:
    """The pin takes the place of the template's node affinity. With no name, the pod stays as it is."""
    if node_name is None:
        return pod
    pin = NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node_name,)),)),))
    affinity = replace(pod.spec.affinity, node_affinity=NodeAffinity(pin))
    return Pod(pod.metadata, spec=replace(pod.spec, affinity=affinity))
