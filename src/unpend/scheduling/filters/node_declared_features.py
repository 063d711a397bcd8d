"""A pod that uses a recent kubelet feature needs a node that declares it."""

from collections.abc import Iterator

from unpend.cluster.node_sets import to_node_set
from unpend.model.objects.pods import Pod
from unpend.scheduling.blockers import MissingNodeFeature
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    if not context.kube_version.checks_declared_features:
        return PreparedFilter()
    nodes = context.cluster.nodes
    failures = []
    for feature in _list_required_features(pod):
        lacking = (position for position, node in enumerate(nodes) if feature not in node.status.declared_features)
        failures.append(FilterFailure(to_node_set(lacking), MissingNodeFeature(feature)))
    return PreparedFilter(failures)


def _list_required_features(pod: Pod) -> Iterator[str]:
    containers = pod.spec.containers + pod.spec.init_containers
    restart_actions = {rule.action for container in containers for rule in container.restart_policy_rules}
    if "RestartAllContainers" in restart_actions:
        yield "RestartAllContainersOnContainerExits"
    if pod.spec.host_network and not pod.spec.host_users:
        yield "UserNamespacesHostNetworkSupport"
