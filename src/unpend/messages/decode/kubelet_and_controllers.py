"""Explains what the kubelet and the controllers say: a pod that is refused, evicted, never made, or not starting.

The meaning of each message comes from its signature. This module adds what the kind of message proves.
"""

from unpend.messages.decode.explanations import Explanation, PodContext, RecognizedAgent
from unpend.messages.parsed import MessageReason, ParsedMessage
from unpend.messages.signatures.refused import NODE_PRESSURE_EVICTION
from unpend.messages.signatures.signature import Signature
from unpend.text.english import upper_first

_NO_POD_EXISTS = "No pod exists, so nothing is Pending, and the nodes play no part. Its controller keeps trying."
_HAS_A_NODE = "The pod has a node, so scheduling is not the problem."
_KUBELET_DECIDED = (
    "This is the kubelet's verdict, not the scheduler's. The pod has failed for good; only a new one can run."
)
_ONLY_NO_EXECUTE = "Only NoExecute taints do this. A NoSchedule taint is the scheduler's concern alone."


def explain_kubelet_or_controller_message(message: ParsedMessage, context: PodContext) -> Explanation:
    """For a message that one of the signatures with a meaning has recognized."""
    reason = message.reasons[0]
    signature, meaning = reason.signature, reason.explain()
    if signature is None or meaning is None:
        return Explanation(f"{upper_first(reason.detail)}.")
    likely = [meaning.likely_cause] if meaning.likely_cause else []
    match signature.verdict:
        case "not-created":
            summary, proven = f"The pod cannot be created: {meaning.clause}.", [_NO_POD_EXISTS]
        case "starting":
            summary, proven = f"The pod cannot start on its node: {meaning.clause}.", [_HAS_A_NODE]
        case "refused":
            summary = f"{_describe_refusal(signature, context.pod.node_name)}: {meaning.clause}."
            proven = [_ONLY_NO_EXECUTE if reason.code == "taint" else _KUBELET_DECIDED]
        case None:
            summary, proven = f"The pod has to wait: {meaning.clause}.", []
    if reason.code == "taint" and context.agent and context.agent.placement == "nodeName":
        likely = _guess_from_agent(reason, context.agent, likely)
    return Explanation(summary, proven=proven, likely=likely, advice=[meaning.advice] if meaning.advice else [])


def _describe_refusal(signature: Signature, node_name: str) -> str:
    if signature.source == "controller":
        return "The pod was deleted from its node"
    kubelet = f"The kubelet on {node_name}" if node_name else "The kubelet"
    if signature is NODE_PRESSURE_EVICTION:
        return f"{kubelet} evicted the pod"
    # The scheduler would never have sent the pod to a node whose taint it does not tolerate.
    return f"{kubelet} refused the pod" + (", with no scheduler involved" if signature.code == "taint" else "")


def _guess_from_agent(reason: MessageReason, agent: RecognizedAgent, usual_guesses: list[str]) -> list[str]:
    """An agent that sets nodeName meets every taint of every node, so a node's outage is not the likely cause."""
    guesses = list(usual_guesses) if reason.topic == "refused" else []
    for spec in agent.specs:
        if spec.before and not spec.spec.get("tolerations"):
            return [*guesses, f"Before {agent.product} {spec.before}, these pods have no tolerations."]
    return guesses
