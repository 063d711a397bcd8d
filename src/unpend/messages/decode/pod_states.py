"""Explains a pod from the status that a paste shows, by the rules that `why` has for containers."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from msgspec.structs import replace

from unpend.catalog import pod_statuses
from unpend.catalog.causes import containers as container_causes
from unpend.catalog.causes import stalled as stalled_causes
from unpend.catalog.causes.starting import INIT_CONTAINER_RUNNING, UNKNOWN_MESSAGE
from unpend.catalog.finalizers import advise_on_finalizer
from unpend.catalog.waiting_times import NORMAL_WAIT
from unpend.messages.containers.container import ContainerFailure, PodContainer
from unpend.messages.containers.endings import explain_ending, list_last_words
from unpend.messages.containers.exit_codes import LOST_REASONS
from unpend.messages.containers.failures import explain_container_failure
from unpend.messages.containers.readiness import explain_readiness_gates
from unpend.messages.decode.explanations import Explanation
from unpend.messages.decode.next_commands import advise_describing, advise_reading_log
from unpend.messages.paste.described_objects import UNNAMED_CONTAINER
from unpend.messages.paste.event_rows import EventRow, sort_newest_first
from unpend.messages.paste.pasted_objects import PastedObject
from unpend.messages.paste.rebuilt_objects import list_container_statuses
from unpend.messages.signatures.quoting import quote_whole
from unpend.messages.signatures.starting import CONTAINER_CREATION
from unpend.model.meta import ObjectMeta, find_condition
from unpend.model.objects.events import Event, InvolvedObject
from unpend.model.objects.pods import ContainerStatus, Pod
from unpend.text.credentials import hide_credentials_in_log
from unpend.text.english import format_count, format_duration, format_list, format_quote, to_safe_line, upper_first
from unpend.text.notes import Note

_MAX_LAST_WORDS = 10


def explain_pod_state(pod: Pod, pasted: PastedObject, log_lines: Sequence[str]) -> Explanation | None:
    """Returns None if the text shows too little of the status to tell anything."""
    if pasted.description.is_terminating or pod.is_terminating:
        return _explain_deletion(pod, pasted.description.overdue_by)
    if pod.status.reason:
        return _explain_status_word(pod, pod.status.reason, pod.status.message)
    if pod.status.phase == "Succeeded":
        return Explanation("The pod has finished, with success.", weight="well")
    return _explain_containers(pod, pasted, log_lines)


def _explain_containers(pod: Pod, pasted: PastedObject, log_lines: Sequence[str]) -> Explanation | None:
    events = _rebuild_events(pasted.events)
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    failures = [
        (PodContainer.from_status(pod, status, events), failure)
        for status in statuses
        if (failure := explain_container_failure(pod, status, events, log_lines)) and _is_shown(status, pasted)
    ]
    # An init container that crashes, or a container that cannot start, is why the others are not ready.
    failures.sort(key=lambda pair: pair[1].verdict != "crashing")
    has_crash = bool(failures) and failures[0][1].verdict == "crashing"
    if not has_crash and (waiting := _explain_waiting_container(pod, statuses)):
        return waiting
    if failures:
        explanation = _explain_failure(*failures[0])
        others = [f"Also, {_with_unseen_spec_in_mind(*other).clause}." for other in failures[1:]]
        return replace(explanation, proven=[*explanation.proven, *others], likely=list(_note_youth(pasted.events)))
    is_said_ready = find_condition(pod.status.conditions, "ContainersReady", "True")
    if is_said_ready or (
        pod.status.container_statuses and all(status.ready for status in pod.status.container_statuses)
    ):
        return _explain_ready_containers(pod, events, log_lines)
    return _explain_unstarted_pod(pod, pasted) or _explain_past_ending(pod, events, log_lines)


def _rebuild_events(rows: Sequence[EventRow]) -> list[Event]:
    """Newest first. They get no times, since an age such as "4h" is too coarse to compare with a container's."""
    return [
        Event(
            ObjectMeta(),
            type="Warning" if row.is_warning else "Normal",
            reason=row.reason,
            message=row.message,
            count=row.repeats,
            involved_object=InvolvedObject(field_path=row.field_path),
        )
        for row in sort_newest_first(rows)
    ]


def _is_shown(status: ContainerStatus, pasted: PastedObject) -> bool:
    """A running container whose "Ready" line is cut off is not known to be unready."""
    if not status.state.running or status.ready:
        return True
    entries = list_container_statuses(pasted.description.status)
    return any(entry.get("name", status.name) == status.name and "ready" in entry for entry in entries)


def _explain_failure(container: PodContainer, failure: ContainerFailure) -> Explanation:
    failure = _with_unseen_spec_in_mind(container, failure)
    pod, restarts = container.pod, container.status.restart_count
    proven = [failure.detail] if failure.detail else []
    if restarts:
        proven.append(f"It has been restarted {format_count(restarts, 'time')}.")
    if (length := container.last_run_length) and failure.verdict == "crashing":
        proven.append(f"Its last run took {format_duration(length)}.")
    advice = failure.list_notes()
    if failure.log:
        name = None if container.name == UNNAMED_CONTAINER else container.name
        advice.append(advise_reading_log(pod.namespace, pod.name, name, is_previous=failure.log == "previous"))
    return Explanation(
        f"{upper_first(failure.clause)}.",
        proven=proven,
        advice=advice,
        cause_code=failure.code,
        last_words=hide_credentials_in_log(list_last_words(container))[-_MAX_LAST_WORDS:],
    )


def _with_unseen_spec_in_mind(container: PodContainer, failure: ContainerFailure) -> ContainerFailure:
    """The rules take a container with no limit or probe to have none. A paste may just not show them."""
    spec = container.pod.spec
    has_status_limit = container.status.resources and container.status.resources.limits
    if has_status_limit or any(other.name == container.name for other in spec.init_containers + spec.containers):
        return failure
    if failure.code == container_causes.OUT_OF_MEMORY.code:
        return failure._replace(
            clause=f"{container.title} is killed for using too much memory (OOMKilled)",
            detail="The text does not show its memory limit.",
            advice="Raise its memory limit. If it has none, the node ran out: request what the container really uses.",
        )
    if failure.code == container_causes.CONTAINERS_UNREADY.code:
        return failure._replace(
            clause=f"{container.title} runs and is not ready",
            detail="The text does not show its probes, or an event that says what they get.",
        )
    return failure


def _note_youth(events: Sequence[EventRow]) -> Iterator[str]:
    for event in events:
        if event.reason == "Scheduled" and event.age is not None and event.age < NORMAL_WAIT:
            yield f"The pod got its node only {format_duration(event.age)} ago, so this may pass."
            return


def _explain_waiting_container(pod: Pod, statuses: Sequence[ContainerStatus]) -> Explanation | None:
    """For a container that waits for another reason than its turn."""
    for status in statuses:
        waiting = status.state.waiting
        if waiting is None or not waiting.reason:
            continue
        word = pod_statuses.find_pod_status(waiting.reason)
        if word is None or not word.is_passing:
            container = PodContainer.from_status(pod, status)
            explanation = _explain_status_word(pod, waiting.reason, waiting.message, container.title)
            if container.spec.image and "Image" in waiting.reason:
                return replace(
                    explanation, proven=[f"Its image is {format_quote(container.spec.image)}.", *explanation.proven]
                )
            return explanation
    return None


def _explain_status_word(pod: Pod, reason: str, message: str = "", container: str = "a container") -> Explanation:
    """A message that a signature knows is explained in place of this."""
    word = pod_statuses.find_pod_status(reason)
    meaning = word.meaning.format(container=container) if word else f"{container} is not running"
    opening = f"The pod shows {format_quote(reason)}: {meaning}"
    inner = CONTAINER_CREATION.explain({"cause": message}) if message and reason.startswith("CreateContainer") else None
    if inner and inner.cause_code != CONTAINER_CREATION.cause_code:
        summary = f"The pod cannot start on its node: {inner.clause}."
        return Explanation(summary, advice=[Note(inner.advice)], cause_code=inner.cause_code, weight="symptom")
    if message:
        code = word.cause_code if word and word.cause_code else UNKNOWN_MESSAGE.code
        return Explanation(f'{opening}: "{quote_whole(to_safe_line(message))}".', cause_code=code, weight="symptom")
    advice = [Note(word.advice)] if word and word.advice else []
    return Explanation(
        f"{opening}.",
        proven=[f"The text does not tell {word.unknown}."] if word and word.unknown else [],
        advice=[*advice, advise_describing("pod", pod.namespace, pod.name)],
        cause_code=word.cause_code if word else "",
        weight="symptom",
    )


def _explain_ready_containers(pod: Pod, events: Sequence[Event], log_lines: Sequence[str]) -> Explanation:
    if gate := explain_readiness_gates(pod):
        summary = f"The pod is not ready: {gate.clause}."
        return Explanation(
            summary, proven=[gate.detail] if gate.detail else [], advice=[Note(gate.advice)], cause_code=gate.code
        )
    if find_condition(pod.status.conditions, "Ready", "False"):
        return Explanation(
            "The pod is marked not ready, but its containers are ready: its node has probably lost contact.",
            proven=["The control plane changes only that condition, and the containers' states are then stale."],
            advice=[Note("Check that the node is Ready. If it is, restart its kubelet, or delete the pod.")],
            cause_code=stalled_causes.NODE_UNREACHABLE.code,
        )
    if past := _explain_past_ending(pod, events, log_lines):
        return replace(past, summary=f"{past.summary} It has been restarted, and is ready now.")
    subject = (
        "The pod is running and ready" if pod.status.phase == "Running" else "The containers in the text are ready"
    )
    return Explanation(f"{subject}.", weight="well")


def _explain_past_ending(pod: Pod, events: Sequence[Event], log_lines: Sequence[str]) -> Explanation | None:
    """Someone who pastes a pod that has restarted wants to know why it did."""
    for status in sorted(pod.status.container_statuses, key=lambda status: -status.restart_count):
        ending = status.last_state.terminated
        if ending and ending.reason not in LOST_REASONS:
            container = PodContainer.from_status(pod, status, events)
            return _explain_failure(container, explain_ending(container, log_lines, is_loop=False))
    return None


def _explain_unstarted_pod(pod: Pod, pasted: PastedObject) -> Explanation | None:
    for status in pod.status.init_container_statuses:
        if status.state.running and not status.ready:
            return Explanation(
                f"The pod waits for its init container {status.name}, which is still running.",
                likely=["It waits for something else, such as a database.", *_note_youth(pasted.events)],
                advice=[advise_reading_log(pod.namespace, pod.name, status.name, is_previous=False)],
                cause_code=INIT_CONTAINER_RUNNING.code,
            )
    if any(status.state.waiting for status in pod.status.container_statuses + pod.status.init_container_statuses):
        explanation = _explain_status_word(pod, "ContainerCreating")
    elif pasted.description.status.get("phase") in ("Pending", "Failed", "Unknown"):
        explanation = _explain_status_word(pod, pod.status.phase)
    else:
        return None
    likely = list(_note_youth(pasted.events))
    if not pasted.description.shows_events:
        return replace(explanation, likely=likely)
    if not pasted.events:
        likely.append("Its events have expired, as they do after an hour, or nothing is working on the pod.")
    return replace(explanation, likely=likely, advice=[])


def _explain_deletion(pod: Pod, overdue_by: timedelta | None) -> Explanation:
    """`overdue_by` is None if the text does not tell the time, as a manifest does not."""
    if overdue_by is not None and overdue_by < NORMAL_WAIT:
        return Explanation("The pod was deleted a moment ago, and is ending.", weight="symptom")
    opening = "The pod was deleted, and is still there"
    if overdue_by:
        opening += f" {format_duration(overdue_by)} after its grace period"
    if finalizers := [format_quote(finalizer) for finalizer in pod.metadata.finalizers]:
        return Explanation(
            f"{opening}: the finalizer {format_list(finalizers)} keeps it.",
            advice=[Note(advise_on_finalizer(finalizer)) for finalizer in finalizers],
            cause_code=stalled_causes.FINALIZER.code,
        )
    statuses = pod.status.container_statuses
    likely = "A finalizer keeps it, which kubectl describe does not show, or its node is down or cannot stop it."
    code = ""
    if (
        statuses
        and all(status.ready for status in statuses)
        and find_condition(pod.status.conditions, "Ready", "False")
    ):
        likely = "Its node has stopped reporting: the pod is marked not ready, and its containers' states are stale."
        code = stalled_causes.NODE_UNREACHABLE.code
    elif statuses and all(status.state.terminated for status in statuses):
        likely = "Its containers have ended, so a finalizer keeps it, or a volume cannot be unmounted."
    advice = Note("Check that its node is Ready, and look for finalizers with kubectl get pod -o yaml.")
    return Explanation(f"{opening}.", likely=[likely], advice=[advice], cause_code=code, weight="symptom")
