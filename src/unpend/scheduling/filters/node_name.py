"""`spec.nodeName` allows that node only."""

from unpend.model.pods import Pod
from unpend.scheduling.blockers import OtherNodeNamed
from unpend.scheduling.checks import Check, Context, Failure


def prepare(pod: Pod, context: Context) -> Check:
    nodes, name = context.cluster.nodes, pod.spec.node_name
    return Check([Failure(nodes.all & ~nodes.named(name), OtherNodeNamed(name))] if name else ())
