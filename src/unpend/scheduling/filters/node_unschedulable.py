"""A cordon keeps out every pod that does not tolerate it."""

from unpend.model.objects.nodes import CORDON_TAINT, find_untolerated_taints
from unpend.model.objects.pods import Pod
from unpend.scheduling.blockers import Cordoned
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cordoned = context.cluster.nodes.cordoned
    if not cordoned or not find_untolerated_taints((CORDON_TAINT,), pod.spec.tolerations):
        return PreparedFilter()
    return PreparedFilter([FilterFailure(cordoned, Cordoned())])
