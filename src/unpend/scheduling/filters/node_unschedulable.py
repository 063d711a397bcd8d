"""A cordon keeps out every pod that does not tolerate it."""

from unpend.model.nodes import CORDON, untolerated
from unpend.model.pods import Pod
from unpend.scheduling.blockers import Cordoned
from unpend.scheduling.checks import Check, Context, Failure


def prepare(pod: Pod, context: Context) -> Check:
    cordoned = context.cluster.nodes.cordoned
    if not cordoned or not untolerated((CORDON,), pod.spec.tolerations):
        return Check()
    return Check([Failure(cordoned, Cordoned())])
