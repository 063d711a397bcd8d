"""Explains what the kubelet and the controllers say: a pod that is refused, evicted, never made, or not starting."""

from unpend.messages.decode.explanations import Explanation, PodContext
from unpend.messages.parsed import MessageReason, ParsedMessage
from unpend.text.english import format_amount, format_list, format_quote, format_resource

_BYPASSED = "The pod was created with spec.nodeName, which bypasses the scheduler"
_NOT_CREATED = "No pod exists, so nothing is Pending, and the nodes play no part. Its controller keeps trying."
_HAS_A_NODE = "The pod has a node, so scheduling is not the problem."
_NOT_STARTING = {
    "image": "The node cannot pull the image {image}",
    "missing-object": "The pod needs the {kind} {name}, which does not exist in its namespace",
    "missing-key": "The pod needs the key {key}, which {kind} {name} lacks",
    "mount": "The node cannot mount the volume {volume}",
    "mount-timeout": "The pod's volumes were not attached or mounted in time",
    "multi-attach": "The volume {volume} is still attached to another node",
    "attach": "The volume {volume} cannot be attached to the node",
    "driver-missing": "The storage driver {driver} is not running on the node",
    "sandbox": "The node cannot set up the pod's sandbox or network",
}
_REFUSED_FOR = {
    "node-affinity": "its labels do not match the pod's node selector or affinity",
    "host-port": "a host port that the pod needs is taken",
}


def explain_kubelet_or_controller_message(message: ParsedMessage, clues: PodContext) -> Explanation:
    reason = message.reasons[0]
    cause = format_quote(reason.facts.get("cause", ""))
    if reason.code in ("quota", "admission"):
        return _not_created(reason)
    if reason.topic in _NOT_STARTING:
        said = [f'The cause on record: "{cause}".'] if cause else []
        return Explanation(f"{_NOT_STARTING[reason.topic].format_map(reason.facts)}.", proven=[*said, _HAS_A_NODE])
    if reason.code == "volume-provisioning":
        return Explanation(f'The volume for a claim has not been made: "{cause or format_quote(reason.detail)}".')
    if reason.code == "taint":
        return _tainted(reason, clues)
    return _refused(reason, clues)


def _tainted(reason: MessageReason, clues: PodContext) -> Explanation:
    proven = ["Only NoExecute taints do this. A NoSchedule taint is the scheduler's concern alone."]
    if reason.topic == "taint-eviction":
        summary = "The pod was deleted from its node, for a NoExecute taint that it does not tolerate."
        likely = ["The node was unreachable or not ready for five minutes, or someone tainted it."]
    else:
        summary = (
            "The node refused the pod for a NoExecute taint that it does not tolerate, with no scheduler involved."
        )
        likely = [f"{_BYPASSED}. It needs a toleration, or must be kept off those nodes."]
    if clues.agent and clues.agent.placement == "nodeName":
        roles = clues.agent.specs
        likely = likely if reason.topic == "refused" else []
        if fixed_in := next((one.before for one in roles if one.before and not one.spec.get("tolerations")), None):
            likely.append(f"Before {clues.agent.product} {fixed_in}, these pods have no tolerations.")
    return Explanation(summary, proven=proven, likely=likely)


def _refused(reason: MessageReason, clues: PodContext) -> Explanation:
    node, said = (
        f"Node {clues.pod.node_name}" if clues.pod.node_name else "The node",
        format_quote(reason.detail.removeprefix("Pod was rejected: ")),
    )
    proven = [
        "This is the kubelet's verdict, not the scheduler's. The pod has failed for good; only a new one can run."
    ]
    likely = [f"{_BYPASSED}, or the node changed or restarted after the scheduler chose it."]
    why = _REFUSED_FOR.get(reason.code, f'"{said}"')
    if resource := reason.facts.get("resource"):
        asked, used, capacity = (int(reason.facts[name]) for name in ("requested", "used", "capacity"))
        free = f"{format_amount(resource, max(capacity - used, 0))} of {format_amount(resource, capacity)} was free"
        why = f"it asks for {format_amount(resource, asked, round_up=True)} {format_resource(resource)}, and {free}"
        why = f"it was at its limit of {capacity} pods" if resource == "pods" else why
    elif lacking := reason.facts.get("lacking"):
        why = (
            "it was at its limit of pods" if lacking == "pods" else f"it had too little {format_resource(lacking)} free"
        )
    elif reason.code == "node-pressure":
        likely = ["Pods use more than they request, or images and logs fill the disk."]
    elif reason.code == "other":
        likely = ["A device plugin was not ready, as after a restart of the node."] if "Allocate failed" in said else []
    did = "evicted" if "was low on resource" in said else "refused"
    return Explanation(f"{node} {did} the pod: {why}.", proven=proven, likely=likely)


def _not_created(reason: MessageReason) -> Explanation:
    facts, likely = reason.facts, []
    cause = format_quote(facts.get("cause", reason.detail))
    match reason.topic:
        case "quota":
            asked, used, limits = (_amounts(facts[name]) for name in ("requested", "used", "limited"))
            figures = (
                f"{name}={asked[name]} ({used.get(name, '?')} of {limits.get(name, '?')} in use)" for name in asked
            )
            summary = f"Quota {facts['quota']} has no room for the pod: it needs {format_list(figures, 3)}."
            likely = ["If this is a rollout, the old pods still count while the new one is made."]
        case "quota-unspecified":
            summary = f"Quota {facts['quota']} refuses the pod, because a container does not set {cause}."
            likely = ["A sidecar or an init container is the one. A LimitRange can supply defaults."]
        case "webhook-denied":
            summary = f'The admission webhook {facts["webhook"]} refuses the pod: "{cause}".'
        case "webhook-down":
            summary = f'The pod cannot be created, because the webhook {facts["webhook"]} does not answer: "{cause}".'
        case "pod-security":
            summary = f'The namespace\'s Pod Security level {facts["level"]} refuses the pod: "{cause}".'
        case _:
            summary = f'The API server refuses to create the pod: "{cause}".'
    return Explanation(summary, proven=[_NOT_CREATED], likely=likely)


def _amounts(listed: str) -> dict[str, str]:
    return {name: value for name, _, value in (part.partition("=") for part in listed.rstrip(".,").split(","))}
