"""The finding for a pod that has failed for good."""

from dataclasses import replace
from datetime import datetime, timedelta

from unpend.catalog.causes import containers as causes
from unpend.catalog.causes.remedies import Remedy
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.causes import Cause
from unpend.diagnosis.findings import Finding, make_finding, time_since
from unpend.diagnosis.running.crashes import make_crash_finding
from unpend.messages.containers.container import ContainerFailure, FailingContainer, PodContainer, list_pod_containers
from unpend.messages.parsing import parse_single_reason
from unpend.model.kinds import kind_of_owner
from unpend.model.meta import OwnerReference
from unpend.model.objects.pods import Pod
from unpend.text.english import format_quote
from unpend.text.notes import Note, NoteKind
from unpend.view import ClusterView

# A Failed pod stays until someone deletes it. After this long it is history, unless it is asked about by name.
RECENT_FAILURE = timedelta(days=1)
_REMEDIES_BY_CAUSE = {"ephemeral-storage-limit": (Remedy.MORE_DISK,), "empty-dir-limit": (Remedy.LARGER_EMPTY_DIR,)}


def explain_ended_pod(view: ClusterView, pod: Pod) -> Finding | None:
    """Says how the containers of a Failed pod ended, with their logs. None if none of them failed."""
    containers = list_pod_containers(pod, view.cluster.events_of(pod))
    failed = [container for container in containers if container.has_failed]
    # The kubelet stops the sidecars once the others have ended, so their exit codes count only if nothing else does.
    culprits = [container for container in failed if not (container.is_init and container.spec.is_sidecar)] or failed
    if not culprits:
        return None
    finding = make_crash_finding(view, culprits, "failed", is_loop=False)
    return _with_outside_cause(finding, pod, culprits) if pod.status.reason and pod.status.message else finding


def _with_outside_cause(finding: Finding, pod: Pod, containers: list[PodContainer]) -> Finding:
    """For a pod that was evicted, or the like. Its containers only got a signal, so advice on that would mislead."""
    reason = parse_single_reason(pod.status.message)
    meaning = reason.explain() if reason else None
    notes = [note for note in finding.notes if note.command]
    failing = None
    if meaning:
        remedies = _REMEDIES_BY_CAUSE.get(meaning.cause_code, ())
        failure = ContainerFailure(meaning.cause_code, meaning.clause, meaning.brief, meaning.advice, remedies=remedies)
        failing = FailingContainer(max(containers, key=_rate_as_cause_of_eviction), failure)
        notes = [*failure.list_notes(), *notes]
    return replace(finding, cause=finding.cause._replace(failing=failing), notes=tuple(notes))


def _rate_as_cause_of_eviction(container: PodContainer) -> tuple[bool, int]:
    """The kubelet names a container only if it exceeded its own limit."""
    is_named = f"Container {container.name} " in container.pod.status.message
    return is_named, (container.spec.resources.limits or {}).get("ephemeral-storage", 0)


def diagnose_failed_pod(view: ClusterView, pod: Pod, *, is_named: bool = False) -> Finding | None:
    """For a Failed pod that is not a Job's. None if it is history, or up to its owner to replace."""
    if not _is_worth_telling(view.cluster, pod, is_named=is_named):
        return None
    finding = None if pod.status.message else explain_ended_pod(view, pod)
    finding = finding or make_finding(view.cluster, pod, "failed", _describe_pod_status(pod))
    text = "A Failed pod is never tried again: it has to be created anew."
    return finding.with_notes([Note(text, kind=NoteKind.UNCHECKED_SUGGESTION)])


def _describe_pod_status(pod: Pod) -> Cause:
    """A pod has a message of its own if it was ended from outside. Its containers then only show the signal."""
    reason = f" ({format_quote(pod.status.reason)})" if pod.status.reason else ""
    if message := format_quote(pod.status.message):
        sentence = f"It has failed{reason}: {message}."
    else:
        sentence = f"It has failed{reason}, and none of its containers says why."
    return Cause.from_sentence(sentence, causes.POD_FAILED.code, f"it has failed{reason}")


def _is_worth_telling(cluster: Cluster, pod: Pod, *, is_named: bool) -> bool:
    if not pod.metadata.owner_references:
        elapsed = time_since(cluster, find_last_change(pod))
        return is_named or elapsed is None or elapsed < RECENT_FAILURE
    # Operators keep the failed attempts of work that they retry, so such a pod is told only to those who ask.
    if not is_named or (pod.controller and kind_of_owner(pod.controller)):
        return False
    return not cluster.cached(_has_outlived_its_failures, pod.namespace, pod.controller)


def _has_outlived_its_failures(cluster: Cluster, namespace: str, owner: OwnerReference | None) -> bool:
    """Whether the newest of an owner's pods is one that has not failed."""
    pods = cluster.pods_by_controller.get((namespace, owner.kind, owner.name), ()) if owner else ()
    return bool(pods) and max(pods, key=get_end_order).status.phase != "Failed"


def find_last_change(pod: Pod) -> datetime | None:
    """The newest time in its status. For a pod that has ended, that is when."""
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    times = [status.state.terminated.finished_at for status in statuses if status.state.terminated]
    times += [condition.last_transition_time for condition in pod.status.conditions]
    return max(filter(None, [*times, pod.metadata.creation_timestamp]), default=None)


def get_end_order(pod: Pod) -> tuple[float, str]:
    """A key that sorts pods by their last change."""
    changed = find_last_change(pod)
    return changed.timestamp() if changed else 0, pod.name
