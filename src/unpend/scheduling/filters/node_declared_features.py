"""A pod that uses a young kubelet feature needs a node that declares it."""

from unpend.model.node_sets import set_of
from unpend.model.pods import Pod
from unpend.scheduling.blockers import MissingFeature
from unpend.scheduling.checks import Check, Context, Failure


def prepare(pod: Pod, context: Context) -> Check:
    if not context.release.checks_declared_features:
        return Check()
    spec = pod.spec
    actions = {rule.action for c in spec.containers + spec.init_containers for rule in c.restart_policy_rules}
    features = {
        "RestartAllContainersOnContainerExits": "RestartAllContainers" in actions,
        "UserNamespacesHostNetworkSupport": spec.host_network and not spec.host_users,
    }
    nodes = context.cluster.nodes
    return Check(
        [
            Failure(
                set_of(i for i, n in enumerate(nodes) if name not in n.status.declared_features), MissingFeature(name)
            )
            for name, needed in features.items()
            if needed
        ]
    )
