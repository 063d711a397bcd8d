"""Every NoSchedule and NoExecute taint must be tolerated."""

from unpend.model.pods import Pod
from unpend.scheduling.blockers import Tainted
from unpend.scheduling.checks import Check, Context, Failure


def prepare(pod: Pod, context: Context) -> Check:
    repelling = context.cluster.nodes.repelling(pod.spec.tolerations)
    return Check([Failure(nodes, Tainted(taint)) for nodes, taints in repelling for taint in taints])
