"""Failed pods that their node turned away, as the kubelet recorded it."""

from unpend.diagnosis.findings import Blocker, Finding, finding
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import amount, quoted, resource_name
from unpend.messages.reader import reason_in
from unpend.model.cluster import Cluster
from unpend.model.pods import Pod

# These make a new pod at once, or have been scaled down and want none.
_ALWAYS_REPLACING = ("ReplicaSet", "ReplicationController", "StatefulSet")


def diagnose(setting: Setting, pod: Pod) -> Finding | None:
    """None for a pod that failed in another way, or has been replaced."""
    reason = reason_in(pod.status.message)
    if not reason or reason.topic != "refused" or _replaced(setting.cluster, pod):
        return None
    said = quoted(pod.status.message.removeprefix("Pod was rejected: "))
    if resource := reason.facts.get("resource"):
        asked, used, capacity = (int(reason.facts[name]) for name in ("requested", "used", "capacity"))
        free = f"{amount(resource, max(capacity - used, 0))} {resource_name(resource)}"
        said = f"it asks for {amount(resource, asked, round_up=True)}, and the node had {free} free"
        said = f"the node was at its limit of {capacity} pods" if resource == "pods" else said
    did = "evicted it" if "was low on resource" in said else "turned it away"
    found = finding(setting.cluster, pod, "refused", f"The kubelet on {pod.spec.node_name} {did}: {said}.")
    found.entry.blockers = [Blocker(reason.code, said)]
    found.entry.advice = ["A Failed pod is never tried again: it has to be created anew."]
    found.cause = reason.code
    return found


def _replaced(cluster: Cluster, pod: Pod) -> bool:
    owner, created = pod.controller, pod.metadata.creation_timestamp
    if owner is None:
        return False
    if owner.kind in _ALWAYS_REPLACING:
        return True
    # Any controller but a Job may make one pod for each node, so only a pod on the same node replaces this one.
    return any(
        (owner.kind == "Job" or other.spec.node_name in ("", pod.spec.node_name))
        and (other.status.phase != "Failed" or (created and (other.metadata.creation_timestamp or created) > created))
        for other in cluster.pods_of(pod.namespace, owner.kind, owner.name)
    )
