"""Each reason in plain words, and its usual cause."""

from unpend.catalog.node_problems import find_node_problem
from unpend.messages import reason_parser
from unpend.messages.parsed import MessageReason
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS
from unpend.text.english import format_list, format_quote, format_resource

# In the order in which the scheduler checks a node. Each has a verb for one node, one for several, and the rest.
_PREDICATES = {
    "not-ready": ("is", "are", "not ready"),
    "node-pressure": ("is", "are", "short of memory, disk or process IDs"),
    "cordoned": ("is", "are", "cordoned"),
    "node-name": ("is", "are", "not the node that the pod names"),
    "taint": ("has", "have", "a taint that the pod does not tolerate"),
    "node-affinity": ("fails", "fail", "the pod's node selector or affinity"),
    "host-port": ("has", "have", "the pod's host port taken"),
    "insufficient": ("lacks", "lack", ""),
    "volume-conflict": ("is", "are", "ruled out because another pod holds the volume"),
    "volume-limit": ("is", "are", "at the limit of attached volumes"),
    "volume-claim-missing": ("is", "are", "ruled out because a claim or its volume is missing"),
    "volume-unbound-immediate": ("is", "are", "ruled out because a claim has no volume"),
    "volume-node-affinity": ("is", "are", "out of reach of the pod's volume"),
    "volume-no-pv": ("has", "have", "no volume for the pod's claim"),
    "volume-capacity": ("has", "have", "too little storage for the pod's claim"),
    "volume-zone": ("is", "are", "outside the zone of the pod's volume"),
    "topology-spread-missing-label": ("lacks", "lack", "the label that the pod's topology spread needs"),
    "topology-spread": ("breaks", "break", "the pod's topology spread"),
    "pod-affinity": ("is", "are", "not near a pod that the pod's affinity requires"),
    "pod-anti-affinity": ("is", "are", "near a pod that the pod's anti-affinity avoids"),
    "existing-pod-anti-affinity": ("is", "are", "near a pod whose anti-affinity keeps this one away"),
    "device-claim": ("has", "have", "no device for the pod's claim"),
    "max-size": ("is", "are", "at a size limit"),
    "backoff": ("is", "are", "paused after a failed scale-up"),
}
_TOO_MANY_PODS = ("has", "have", "reached the limit of pods")
_ORDER = list(_PREDICATES)
_USUAL_CAUSES = {
    "cordoned": "A drain or an upgrade is under way, or was left unfinished.",
    "host-port": "Another pod, often an older replica, has the same hostPort, or the same port with hostNetwork.",
    "insufficient": "A smaller request would fit, or a node with more room.",
    "insufficient:pods": "The limit is the kubelet's maxPods. On EKS it follows from the instance type's addresses.",
    "volume-conflict": "An older replica still holds the volume.",
    "volume-claim-missing": "The claim was never created in the pod's namespace, or was deleted.",
    "volume-unbound-immediate": "There is no default StorageClass, the claim names a wrong one, or its provisioner is "
    "not running. If the pod is only seconds old, the volume may still be on its way.",
    "volume-provisioning": "The storage driver failed or is not running. The claim's own events say which.",
    "volume-node-affinity": "The volume is tied to one zone or node, where no node can take the pod.",
    "volume-zone": "The volume is tied to one zone, where no node can take the pod.",
    "volume-no-pv": "The StorageClass makes no volumes there, and no free PersistentVolume matches the claim.",
    "topology-spread": "The emptiest zone or node cannot take the pod, and still counts for the spread.",
    "pod-affinity": "The pod that it must run beside is not running, or has other labels.",
    "pod-anti-affinity": "There are more replicas than nodes or zones, if only during a rollout.",
    "existing-pod-anti-affinity": "There are more replicas than nodes or zones, if only during a rollout.",
    "no-nodes": "The nodes have not joined the cluster, or every pool is scaled to zero.",
    "max-size": "If the pod is meant for a group that is at its limit, raising the limit lets it run.",
    "backoff": "The cloud refused the last node: a quota, or no capacity for that machine type.",
}


def base_code_of(reason: MessageReason) -> str:
    return reason.code.partition(":")[0]


def filter_order_of(reason: MessageReason) -> int:
    """How far a node got before it failed. Plugins and extenders come last."""
    if is_generic_pod_affinity(reason):
        return -1
    return _ORDER.index(base_code_of(reason)) if base_code_of(reason) in _ORDER else len(_ORDER)


def is_after_node_affinity(reason: MessageReason) -> bool:
    return filter_order_of(reason) > _ORDER.index("node-affinity")


def is_generic_pod_affinity(reason: MessageReason) -> bool:
    return reason.detail.startswith((reason_parser.GENERIC_POD_AFFINITY, "MatchInterPodAffinity"))


def is_control_plane_taint(reason: MessageReason) -> bool:
    return reason.facts.get("key") in CONTROL_PLANE_KEYS


def is_node_state_taint(reason: MessageReason) -> bool:
    """Whether a taint only reports the node's health."""
    return find_node_problem(reason.facts.get("key", "")) is not None


def describe_reason(reason: MessageReason, count: int | None) -> str:
    """To follow "1 node" or "3 nodes"."""
    one, several, rest = _predicate(reason)
    return f"{one if count == 1 else several} {rest}"


def describe_reasons(found: list[MessageReason], count: int | None) -> str:
    """Of nodes that have all these reasons."""
    lacking = {one.code: one.code.partition(":")[2] for one in found if base_code_of(one) == "insufficient"}
    lacking.pop("insufficient:pods", None)
    said = (
        [f"{'lacks' if count == 1 else 'lack'} {format_list(map(format_resource, lacking.values()))}"]
        if lacking
        else []
    )
    return format_list([*said, *(describe_reason(one, count) for one in found if one.code not in lacking)])


def _predicate(reason: MessageReason) -> tuple[str, str, str]:
    key, resource = reason.facts.get("key"), reason.code.partition(":")[2]
    if resource:
        return _TOO_MANY_PODS if resource == "pods" else ("lacks", "lack", format_resource(resource))
    if key and (problem := find_node_problem(key)):
        return "is", "are", f"{problem.state} (taint {key})"
    if is_control_plane_taint(reason):
        return "has", "have", "the control plane's taint"
    if key:
        return "has", "have", f"the untolerated taint {'='.join(filter(None, reason.facts.values()))}"
    if is_generic_pod_affinity(reason):
        return "fails", "fail", "some pod affinity or anti-affinity rule"
    return _PREDICATES.get(reason.code, ("fails", "fail", f'with "{format_quote(reason.detail)}"'))


def describe_usual_cause(reason: MessageReason) -> str | None:
    resource = reason.code.partition(":")[2]
    if "/" in resource:
        return f"If the nodes do have {resource}, the device plugin that offers it is not running. Else all are in use."
    if is_node_state_taint(reason):
        return "Kubernetes sets that taint for the node's state. Mend the node, or wait; do not tolerate it."
    if reason.code == "other" and not is_generic_pod_affinity(reason):
        return f'unpend does not know "{format_quote(reason.detail)}". It may come from a scheduler plugin or extender.'
    return _USUAL_CAUSES.get(reason.code) or _USUAL_CAUSES.get(base_code_of(reason))
