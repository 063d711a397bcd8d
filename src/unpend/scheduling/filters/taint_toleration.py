"""Every NoSchedule and NoExecute taint must be tolerated."""

from unpend.model.objects.pods import Pod
from unpend.scheduling.blockers import UntoleratedTaint
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    failures = []
    for nodes, taints in context.cluster.nodes.group_by_untolerated_taints(pod.spec.tolerations):
        failures += [FilterFailure(nodes, UntoleratedTaint(taint)) for taint in taints]
    return PreparedFilter(failures)
