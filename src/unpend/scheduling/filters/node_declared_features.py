"""A pod that uses a young kubelet feature needs a node that declares it."""

from unpend.cluster.node_sets import to_node_set
from unpend.model.objects.pods import Pod
from unpend.scheduling.blockers import MissingNodeFeature
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    if not context.kube_version.checks_declared_features:
        return PreparedFilter()
    spec = pod.spec
    actions = {rule.action for c in spec.containers + spec.init_containers for rule in c.restart_policy_rules}
    features = {
        "RestartAllContainersOnContainerExits": "RestartAllContainers" in actions,
        "UserNamespacesHostNetworkSupport": spec.host_network and not spec.host_users,
    }
    nodes = context.cluster.nodes
    return PreparedFilter(
        [
            FilterFailure(
                to_node_set(i for i, n in enumerate(nodes) if name not in n.status.declared_features),
                MissingNodeFeature(name),
            )
            for name, needed in features.items()
            if needed
        ]
    )
