"""`spec.nodeName` allows that node only."""

from unpend.model.objects.pods import Pod
from unpend.scheduling.blockers import NodeNameMismatch
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    name = pod.spec.node_name
    if not name:
        return PreparedFilter()
    nodes = context.cluster.nodes
    return PreparedFilter([FilterFailure(nodes.all & ~nodes.named(name), NodeNameMismatch(name))])
