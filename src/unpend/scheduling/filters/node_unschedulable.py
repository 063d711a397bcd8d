"""A cordon keeps out every pod that does not tolerate it."""

from unpend.model.nodes import CORDON_TAINT, find_untolerated_taints
from unpend.model.pods import Pod
from unpend.scheduling.blockers import Cordoned
from unpend.scheduling.checks import FilterContext, FilterFailure, PreparedFilter


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cordoned = context.cluster.nodes.cordoned
    if not cordoned or not find_untolerated_taints((CORDON_TAINT,), pod.spec.tolerations):
        return PreparedFilter()
    return PreparedFilter([FilterFailure(cordoned, Cordoned())])
