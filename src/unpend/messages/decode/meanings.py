"""Puts each reason into plain words, and gives its usual cause and its place in the scheduler's order of checks."""

from typing import NamedTuple

from unpend.catalog.node_problems import find_node_problem
from unpend.messages import reason_parser
from unpend.messages.parsed import MessageReason
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS
from unpend.text.english import format_list, format_quote, format_resource


class _Phrase(NamedTuple):
    """Words that follow "1 node" or "3 nodes"."""

    singular_verb: str
    plural_verb: str
    rest: str

    def format_for(self, count: int | None) -> str:
        verb = self.singular_verb if count == 1 else self.plural_verb
        return f"{verb} {self.rest}"


# In the order in which the scheduler checks a node.
_PHRASES_BY_CODE = {
    "not-ready": _Phrase("is", "are", "not ready"),
    "node-pressure": _Phrase("is", "are", "short of memory, disk or process IDs"),
    "cordoned": _Phrase("is", "are", "cordoned"),
    "node-name": _Phrase("is", "are", "not the node that the pod names"),
    "taint": _Phrase("has", "have", "a taint that the pod does not tolerate"),
    "node-affinity": _Phrase("fails", "fail", "the pod's node selector or affinity"),
    "host-port": _Phrase("has", "have", "the pod's host port taken"),
    "insufficient": _Phrase("lacks", "lack", ""),
    "volume-conflict": _Phrase("is", "are", "ruled out because another pod holds the volume"),
    "volume-limit": _Phrase("is", "are", "at the limit of attached volumes"),
    "volume-claim-missing": _Phrase("is", "are", "ruled out because a claim or its volume is missing"),
    "volume-unbound-immediate": _Phrase("is", "are", "ruled out because a claim has no volume"),
    "volume-node-affinity": _Phrase("is", "are", "out of reach of the pod's volume"),
    "volume-no-pv": _Phrase("has", "have", "no volume for the pod's claim"),
    "volume-capacity": _Phrase("has", "have", "too little storage for the pod's claim"),
    "volume-zone": _Phrase("is", "are", "outside the zone of the pod's volume"),
    "topology-spread-missing-label": _Phrase("lacks", "lack", "the label that the pod's topology spread needs"),
    "topology-spread": _Phrase("breaks", "break", "the pod's topology spread"),
    "pod-affinity": _Phrase("is", "are", "not near a pod that the pod's affinity requires"),
    "pod-anti-affinity": _Phrase("is", "are", "near a pod that the pod's anti-affinity avoids"),
    "existing-pod-anti-affinity": _Phrase("is", "are", "near a pod whose anti-affinity keeps this one away"),
    "device-claim": _Phrase("has", "have", "no device for the pod's claim"),
    "max-size": _Phrase("is", "are", "at a size limit"),
    "backoff": _Phrase("is", "are", "paused after a failed scale-up"),
}
_FILTER_ORDER = {code: position for position, code in enumerate(_PHRASES_BY_CODE)}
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
    """Returns the code without its resource: "insufficient" for "insufficient:cpu"."""
    return reason.code.partition(":")[0]


def lacking_resource_of(reason: MessageReason) -> str:
    """Returns "cpu" for "insufficient:cpu", and "" for a reason that is not about a resource."""
    return reason.code.partition(":")[2]


def filter_order_of(reason: MessageReason) -> int:
    """Returns how far a node got before it failed. Plugins and extenders come last."""
    if is_generic_pod_affinity(reason):
        return -1
    return _FILTER_ORDER.get(base_code_of(reason), len(_FILTER_ORDER))


def is_after_node_affinity(reason: MessageReason) -> bool:
    """Whether a node that fails for this reason has passed the checks of its taints and of the pod's selector."""
    return filter_order_of(reason) > _FILTER_ORDER["node-affinity"]


def is_generic_pod_affinity(reason: MessageReason) -> bool:
    """Whether this is the reason that old schedulers give beside the exact affinity or anti-affinity rule."""
    return reason.detail.startswith((reason_parser.GENERIC_POD_AFFINITY, "MatchInterPodAffinity"))


def is_control_plane_taint(reason: MessageReason) -> bool:
    return reason.facts.get("key") in CONTROL_PLANE_KEYS


def is_node_state_taint(reason: MessageReason) -> bool:
    """Whether the reason is a taint that only reports the node's state."""
    return find_node_problem(reason.facts.get("key", "")) is not None


def describe_reason(reason: MessageReason, count: int | None) -> str:
    """Returns words such as "lacks CPU" or "lack CPU", to follow a mention of `count` nodes."""
    return _find_phrase(reason).format_for(count)


def describe_reasons(reasons: list[MessageReason], count: int | None) -> str:
    """Describes nodes that fail for all these reasons. Resources come first and together: "lack CPU and memory"."""
    resources = []
    descriptions = []
    for reason in reasons:
        resource = lacking_resource_of(reason)
        if resource and resource != "pods":
            resources.append(format_resource(resource))
        else:
            descriptions.append(describe_reason(reason, count))
    if resources:
        descriptions.insert(0, _Phrase("lacks", "lack", format_list(resources)).format_for(count))
    return format_list(descriptions)


def describe_usual_cause(reason: MessageReason) -> str | None:
    """Returns what most often lies behind a reason, or None if there is nothing to add to it."""
    resource = lacking_resource_of(reason)
    if "/" in resource:
        return f"If the nodes do have {resource}, the device plugin that offers it is not running. Else all are in use."
    if is_node_state_taint(reason):
        return "Kubernetes sets that taint for the node's state. Mend the node, or wait; do not tolerate it."
    if reason.code == "other" and not is_generic_pod_affinity(reason):
        return f'unpend does not know "{format_quote(reason.detail)}". It may come from a scheduler plugin or extender.'
    return _USUAL_CAUSES.get(reason.code) or _USUAL_CAUSES.get(base_code_of(reason))


def _find_phrase(reason: MessageReason) -> _Phrase:
    resource = lacking_resource_of(reason)
    if resource == "pods":
        return _Phrase("has", "have", "reached the limit of pods")
    if resource:
        return _Phrase("lacks", "lack", format_resource(resource))
    if reason.facts.get("key"):
        return _find_taint_phrase(reason)
    if is_generic_pod_affinity(reason):
        return _Phrase("fails", "fail", "some pod affinity or anti-affinity rule")
    if reason.code in _PHRASES_BY_CODE:
        return _PHRASES_BY_CODE[reason.code]
    return _Phrase("fails", "fail", f'with "{format_quote(reason.detail)}"')


def _find_taint_phrase(reason: MessageReason) -> _Phrase:
    key = reason.facts["key"]
    if problem := find_node_problem(key):
        return _Phrase("is", "are", f"{problem.state} (taint {key})")
    if is_control_plane_taint(reason):
        return _Phrase("has", "have", "the control plane's taint")
    value = reason.facts.get("value")
    taint = f"{key}={value}" if value else key
    return _Phrase("has", "have", f"the untolerated taint {taint}")
