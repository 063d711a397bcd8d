"""Words for the blockers that do not depend on the node."""

from difflib import get_close_matches

from unpend.cluster.cluster import Cluster
from unpend.diagnosis import unbound_claims
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.scheduling import blockers as b

_TEMPLATES: dict[type[b.Blocker], str] = {
    b.NoNodes: "the cluster has no nodes",
    b.ConflictingNodeNames: "node affinity asks for one node with several names at once ({0.wanted})",
    b.EphemeralClaimMissing: "claim {0.claim} has not been created from the pod's ephemeral volume",
    b.ClaimDeleting: "claim {0.claim} is being deleted",
    b.ClaimNotOwned: "claim {0.claim} has the name of the pod's ephemeral volume, but was not made for this pod",
    b.ClaimLost: "claim {0.claim} has lost its volume {0.volume}",
    b.VolumeMissing: "claim {0.claim} is bound to volume {0.volume}, which does not exist",
    b.DeviceClaimNotReady: "device claim {0.claim} {0.state}",
    b.DeviceClassMissing: "device claim {0.claim} asks for DeviceClass {0.device_class}, which does not exist",
    b.UncheckedRule: "not checked: {0.rule}, because {0.cause}",
}


def describe_pod_blocker(cluster: Cluster, pod: Pod, blocker: b.Blocker) -> str:
    if isinstance(blocker, b.ClaimUnbound):
        return unbound_claims.explain_unbound_claim(cluster, blocker.claim)
    if isinstance(blocker, b.ClaimMissing):
        missing = f"claim {blocker.claim} does not exist in namespace {pod.namespace}"
        return missing + _similar_claim(cluster, pod.namespace, blocker.claim)
    return _TEMPLATES[type(blocker)].format(blocker)


def summarize_pod_blocker(cluster: Cluster, pod: Pod, blocker: b.Blocker) -> str:
    return (
        "The cluster has no nodes."
        if isinstance(blocker, b.NoNodes)
        else f"Its {describe_pod_blocker(cluster, pod, blocker)}."
    )


def _similar_claim(cluster: Cluster, namespace: str, name: str) -> str:
    claims_ = cluster.all(PersistentVolumeClaim)
    if elsewhere := sorted(claim.namespace for claim in claims_ if claim.name == name):
        return f" (there is one in {elsewhere[0]}, but a pod can use only its own namespace's claims)"
    close = get_close_matches(name, sorted(claim.name for claim in claims_ if claim.namespace == namespace), 1, 0.8)
    return f" (there is one named {close[0]})" if close else ""
