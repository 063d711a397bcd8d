"""Words for what the kubelet and the volume controllers report about a pod that has a node."""

import re

from unpend.diagnosis.findings import StartFailure
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.starting import attachments
from unpend.messages.parsed import MessageReason
from unpend.model.objects.pods import Pod
from unpend.text.english import format_quote

# What differs between replicas in one and the same error.
_NAMES_AND_NUMBERS = re.compile(r"[^\s0-9]*+[0-9]\S*")
_KINDS = {"secret": "Secret", "configmap": "ConfigMap"}
# By the first entry that has a sign in the registry's answer.
_PULL_ADVICE = (
    (
        ("toomanyrequests", "too many requests"),
        "The registry limits pulls: log in with an imagePullSecret, or use a mirror.",
    ),
    (("no match for platform", "no matching manifest"), "The image is not built for this node's architecture or OS."),
    (("unauthorized", "denied", "forbidden", "authoriz"), "Check the image's name, and the pod's imagePullSecrets."),
    (("not found", "manifest unknown"), "Check the image's name and tag."),
    (("x509", "certificate"), "The node does not trust the registry's certificate."),
    (
        ("no such host", "timeout", "connection refused"),
        "The node cannot reach the registry: check its DNS and network.",
    ),
)


def explain_image_pull_failure(image: str, cause: str) -> StartFailure:
    if "pull policy of Never" in cause:
        return StartFailure(f"its image {image} is not on the node, and its imagePullPolicy is Never", cause_key=image)
    advice = next((words for signs, words in _PULL_ADVICE if any(sign in cause.lower() for sign in signs)), "")
    clause = f"its image {image} cannot be pulled" + (f": {format_quote(cause)}" if cause else "")
    registry = image.partition("/")[0]
    shared = f"Their images cannot be pulled from {registry}." if "/" in image and "." in registry else ""
    advice = advice or "Check the image's name and tag, and the pod's imagePullSecrets."
    return StartFailure(clause, advice=advice, cause_key=image, shared_sentence=shared)


def explain_start_failure(setting: Setting, pod: Pod, reason: MessageReason | None) -> StartFailure | None:
    if reason is None:
        return None
    facts, said = reason.facts, format_quote(reason.facts.get("cause", ""))
    trouble = None
    match reason.topic:
        case "image":
            trouble = explain_image_pull_failure(facts["image"], facts["cause"])
        case "missing-object":
            named = f"{_KINDS[facts['kind']]} {facts['name']}"
            clause = f"it needs {named}, which does not exist in namespace {pod.namespace}"
            advice = f"Create {named}, or correct the name; the kubelet retries by itself."
            trouble = StartFailure(
                clause, advice=advice, shared_sentence=f"{named} does not exist in namespace {pod.namespace}."
            )
        case "missing-key":
            trouble = StartFailure(
                f"it needs the key {facts['key']}, which {facts['kind']} {facts['name']} does not have"
            )
        case "multi-attach" | "attach":
            trouble = attachments.explain_attach_failure(
                setting, pod, facts["volume"], said, multi=reason.topic == "multi-attach"
            )
        case "driver-missing":
            advice = f"Check that the node plugin of {facts['driver']}, usually a DaemonSet, runs on this node."
            trouble = StartFailure(f"the CSI driver {facts['driver']} is not running there", reason.code, advice)
        case "mount":
            trouble = StartFailure(f"its volume {facts['volume']} cannot be mounted: {said}", cause_key=facts["volume"])
        case "mount-timeout":
            trouble = StartFailure(
                f"its volumes are not ready: {said}", reason.code if pod.claim_names else "other", is_vague=True
            )
        case "sandbox":
            network = any(sign in said.lower() for sign in ("network", "cni"))
            advice = (
                "Check the network plugin (CNI) on that node, and that it has IP addresses left." if network else ""
            )
            shared = "Their nodes cannot create pod sandboxes."
            trouble = StartFailure(
                f"its sandbox cannot be created: {said}",
                advice=advice,
                cause_key=_NAMES_AND_NUMBERS.sub("", said),
                shared_sentence=shared,
            )
    return trouble
