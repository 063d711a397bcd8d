"""Pods that have a node but do not start."""

from collections.abc import Iterator
from itertools import takewhile

from unpend.cluster.cluster import Cluster
from unpend.diagnosis import node_health, typos, unbound_claims
from unpend.diagnosis.findings import Blocker, Finding, SharedCause, StartFailure, is_recent, make_finding
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.starting import attachments
from unpend.diagnosis.starting.start_failures import explain_image_pull_failure, explain_start_failure
from unpend.messages.parsing import parse_single_reason
from unpend.model.meta import find_condition
from unpend.model.objects.events import Event
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import ContainerStatus, Pod
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.scheduling.blockers import UntoleratedTaint
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.text.english import format_quote

_IMAGE_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError")
_CANNOT_START = (*_IMAGE_REASONS, "CreateContainerConfigError", "CreateContainerError")
_IN_PROGRESS = ("", "ContainerCreating", "PodInitializing")
# An event with one of these reasons shows that the volumes and the sandbox were ready by then.
_PAST_THE_SANDBOX = ("Pulling", "Pulled", "Created", "Started")
# Warnings that the kubelet gives about pods which start all the same.
_HARMLESS = (
    "FailedScheduling",
    "DNSConfigForming",
    "MissingClusterDNS",
    "FailedToRetrieveImagePullSecret",
    "Unhealthy",
)


def has_unstartable_container(pod: Pod) -> bool:
    """A Running pod may have one too, after an edit of its image or a restart."""
    for status in pod.status.container_statuses + pod.status.init_container_statuses:
        if status.state.waiting and status.state.waiting.reason in _CANNOT_START:
            return True
    return False


def diagnose_starting_pod(setting: Setting, pod: Pod) -> Finding | None:
    """None while the pod is starting as pods do."""
    cluster = setting.cluster
    troubles = list_reported_failures(setting, pod)
    if not troubles:
        scheduled = find_condition(pod.status.conditions, "PodScheduled", "True")
        since = (scheduled and scheduled.last_transition_time) or pod.metadata.creation_timestamp
        if is_recent(cluster.now - since if since and cluster.now else None):
            return None
        troubles = [_unexplained(setting, pod)]
    if (down := _node_trouble(setting, pod)) and down not in troubles:
        troubles.insert(0, down)
    found = make_finding(cluster, pod, "starting", f"It is on {pod.spec.node_name}, but {troubles[0].clause}.")
    found.entry.blockers = list(dict.fromkeys(Blocker(trouble.code, trouble.clause) for trouble in troubles))
    advice = [*typos.explain_quantity_typos(cluster, pod), *(trouble.advice for trouble in troubles if trouble.advice)]
    found.entry.advice = list(dict.fromkeys(advice))
    found.cause = troubles[0].cause_key or troubles[0].clause
    found.shared = SharedCause(troubles[0].shared_sentence, complete=False) if troubles[0].shared_sentence else None
    return found


def list_reported_failures(setting: Setting, pod: Pod) -> list[StartFailure]:
    return list(_from_containers(setting, pod)) or _from_events(setting, pod)


def _from_containers(setting: Setting, pod: Pod) -> Iterator[StartFailure]:
    for status in pod.status.init_container_statuses + pod.status.container_statuses:
        waiting, ended = status.state.waiting, status.state.terminated
        if waiting and waiting.reason in _IMAGE_REASONS:
            yield _image_trouble(setting, pod, status, waiting.message or waiting.reason)
        elif (waiting and waiting.reason == "CrashLoopBackOff") or (ended and ended.exit_code):
            role = "init container" if status in pod.status.init_container_statuses else "container"
            logs = setting.kubectl("logs", pod.name, "-c", status.name, namespace=pod.namespace)
            yield StartFailure(f"its {role} {status.name} keeps failing", advice=f"Read its log: {logs}")
        elif waiting and waiting.reason not in _IN_PROGRESS:
            said = f"container {status.name} cannot start: {format_quote(waiting.message or waiting.reason)}"
            yield explain_start_failure(setting, pod, parse_single_reason(waiting.message)) or StartFailure(said)


def _image_trouble(setting: Setting, pod: Pod, status: ContainerStatus, message: str) -> StartFailure:
    containers = pod.spec.init_containers + pod.spec.containers
    image = next((container.image for container in containers if container.name == status.name), "")
    # A back-off message often lacks the cause, which an earlier event has.
    reasons = [
        parse_single_reason(text) for text in (message, *(event.text for event in setting.cluster.events_of(pod)))
    ]
    causes = [r.facts["cause"] for r in reasons if r and r.topic == "image" and r.facts["image"] == image]
    return explain_image_pull_failure(image, next(filter(None, causes), "" if reasons[0] else message))


def _from_events(setting: Setting, pod: Pod) -> list[StartFailure]:
    events = setting.cluster.events_of(pod)
    if not pod.status.container_statuses:
        pulls = (
            explain_start_failure(setting, pod, parse_single_reason(event.text))
            for event in events
            if event.reason == "Failed"
        )
        if trouble := next(filter(None, pulls), None):
            return [trouble]
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    if any(status.state.running or status.state.terminated for status in statuses):
        return []
    current = list(takewhile(lambda event: event.reason not in _PAST_THE_SANDBOX, events))
    # The kubelet turns to the sandbox only when the volumes are mounted.
    current = current[
        : next((at + 1 for at, one in enumerate(current) if one.reason == "FailedCreatePodSandBox"), None)
    ]
    found: dict[str, StartFailure] = {}
    for event in current:
        if (
            event.type == "Warning"
            and event.reason not in _HARMLESS
            and not _attached_since(setting.cluster, pod, event, current)
        ):
            trouble = explain_start_failure(setting, pod, parse_single_reason(event.text))
            trouble = trouble or StartFailure(
                f"the node reports {event.reason}: {format_quote(event.text)}", is_vague=True
            )
            found.setdefault(trouble.cause_key or trouble.clause, trouble)
    specific = [trouble for trouble in found.values() if not trouble.is_vague]
    return specific or (attachments.list_attach_failures(setting, pod) if found else []) or list(found.values())[:1]


def _attached_since(cluster: Cluster, pod: Pod, event: Event, newest_first: list[Event]) -> bool:
    reason = parse_single_reason(event.text)
    if event.reason != "FailedAttachVolume" or not reason:
        return False
    if attachments.is_volume_attached(cluster, pod, reason.facts.get("volume", "")):
        return True
    later = newest_first[: newest_first.index(event)]
    return any(
        one.reason == "SuccessfulAttachVolume" and f'"{reason.facts.get("volume")}"' in one.text for one in later
    )


def _unexplained(setting: Setting, pod: Pod) -> StartFailure:
    """No container and no event reports a failure."""
    found = _node_trouble(setting, pod) or next(iter(attachments.list_attach_failures(setting, pod)), None)
    return found or _claim_trouble(setting.cluster, pod) or _still_at_work(setting, pod) or _silence(setting, pod)


def _claim_trouble(cluster: Cluster, pod: Pod) -> StartFailure | None:
    for use in list_pod_claims(cluster, pod):
        if use.claim is None and not cluster.why_unread_or_omitted(PersistentVolumeClaim, pod.namespace):
            return StartFailure(f"its claim {use.name} does not exist", "volume-claim-missing")
        if use.claim and use.waits_for_first_consumer and not use.claim.selected_node:
            clause = f"its claim {use.name} waits for the scheduler to choose a node, which nodeName bypasses"
            return StartFailure(clause, "volume-provisioning", "Pin the pod with a nodeSelector in place of nodeName.")
        if use.claim and not use.claim.spec.volume_name:
            return StartFailure(
                f"its {unbound_claims.explain_unbound_claim(cluster, use.claim)}", "volume-provisioning"
            )
    return None


def _still_at_work(setting: Setting, pod: Pod) -> StartFailure | None:
    sidecars = {container.name for container in pod.spec.init_containers if container.is_sidecar}
    if running := [status.name for status in pod.status.init_container_statuses if status.state.running]:
        logs = setting.kubectl("logs", pod.name, "-c", running[-1], namespace=pod.namespace)
        state = "has not passed its startup probe" if running[-1] in sidecars else "is still running"
        return StartFailure(f"its init container {running[-1]} {state}", advice=f"Read its log: {logs}")
    if (events := setting.cluster.events_of(pod)) and events[0].reason == "Pulling":
        return StartFailure(f"the node is still at work: {format_quote(events[0].text)}")
    return None


def _silence(setting: Setting, pod: Pod) -> StartFailure:
    if pod.status.phase == "Unknown":
        return StartFailure("the kubelet there has stopped reporting on it")
    describe = f"Read the kubelet's log, and: {setting.kubectl('describe', 'pod', pod.name, namespace=pod.namespace)}"
    if cause := setting.cluster.why_unread(Event, pod.namespace):
        return StartFailure(
            f"it has not started, and the events that would say why are unseen: {cause}", advice=describe
        )
    if not pod.status.container_statuses:
        return StartFailure("the kubelet there has not reported on it", advice=describe)
    return StartFailure("its containers have not started, and no event says why", advice=describe)


def _node_trouble(setting: Setting, pod: Pod) -> StartFailure | None:
    cluster = setting.cluster
    node = cluster.get(Node, pod.spec.node_name)
    if node is None:
        return None if cluster.why_nodes_unknown else StartFailure("there is no such node")
    for taint in node.spec.taints:
        if (ailment := node_health.node_problem_of(UntoleratedTaint(taint))) and ailment.condition_type == "Ready":
            shared = cluster.cached(node_health.summarize_node_problem, ailment).sentence
            state = f"that node {node_health.describe_node_problem(node, ailment)}"
            return StartFailure(
                state, advice=node_health.advise_on_node_problem(setting, node, ailment), shared_sentence=shared
            )
    return None
