"""The finding for a pod some of whose containers have ended, with their logs and termination messages."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from unpend.catalog.causes import containers as causes
from unpend.catalog.causes.remedies import Remedy
from unpend.catalog.machine_labels import ARCH_LABEL
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.causes import Cause, DescribedBlocker
from unpend.diagnosis.findings import ContainerLog, Finding, Verdict, make_finding
from unpend.diagnosis.running import logs, replicas
from unpend.diagnosis.running.ages import get_reliable_time
from unpend.messages.containers.container import ContainerFailure, FailingContainer, PodContainer
from unpend.messages.containers.endings import explain_ending, list_last_words
from unpend.text.english import format_count, format_duration, join_sentences, upper_first
from unpend.view import ClusterView

# How a runtime or a shell ends when it cannot execute a binary at all, and how soon.
_EXEC_FORMAT_EXIT_CODES = (1, 126, 255)
_IMMEDIATE_END = timedelta(seconds=5)
# Nearly every image has a build for it.
_USUAL_ARCHITECTURE = "amd64"
# These say that a container ends, and hardly why. One that waits for another container of its pod ends like this.
_VAGUE_CODES = (causes.CRASH_LOOP.code, causes.CONTAINER_FAILED.code, causes.DEPENDENCY_UNREACHABLE.code)


class _Crash(NamedTuple):
    container: PodContainer
    failure: ContainerFailure
    # Only if it is this very pod's.
    log: ContainerLog | None


def make_crash_finding(
    view: ClusterView, containers: Sequence[PodContainer], verdict: Verdict, *, is_loop: bool
) -> Finding:
    """The containers are of one pod, in the order in which they start. The likeliest culprit becomes the cause."""
    cluster, pod = view.cluster, containers[0].pod
    contrast = replicas.find_contrast(cluster, pod) if is_loop else None
    crashes = [_explain_crash(cluster, container, contrast, is_loop=is_loop) for container in containers]
    crashes.sort(key=lambda crash: (not crash.container.is_init, crash.failure.code in _VAGUE_CODES))
    container, failure, _ = crashes[0]
    # A process that never started has no log, and no runs to count.
    history = _describe_history(cluster, container) if failure.log else ""
    cause = Cause(
        f"{upper_first(failure.clause)}{history}.",
        join_sentences(failure.detail, _describe_effect(container), contrast.sentence if contrast else ""),
        key=_make_cause_key(container, failure),
        code=failure.code,
        brief=failure.brief,
        failing=FailingContainer(container, failure),
    )
    notes = failure.list_notes()
    notes += filter(None, (logs.advise_on_log(view, crash.container, crash.failure) for crash in crashes))
    messages = (logs.make_container_log(crash.container.name, list_last_words(crash.container)) for crash in crashes)
    finding = make_finding(cluster, pod, verdict, cause).with_notes(notes)
    return replace(
        finding.with_blockers(DescribedBlocker("other", crash.failure.clause) for crash in crashes),
        logs=tuple(crash.log for crash in crashes if crash.log),
        termination_messages=tuple(filter(None, messages)),
    )


def _explain_crash(
    cluster: Cluster, container: PodContainer, contrast: replicas.Contrast | None, *, is_loop: bool
) -> _Crash:
    failure = explain_ending(container, is_loop=is_loop)
    log = logs.read_replica_log(cluster, container, _make_cause_key(container, failure)) if failure.log else None
    lines = log.lines if log else ()
    if lines:
        failure = explain_ending(container, lines, is_loop=is_loop)
    if failure.code == causes.WRONG_ARCHITECTURE.code:
        failure = _with_architecture(cluster, container, failure, contrast)
    elif contrast and contrast.failing_architecture and not lines and _may_be_unexecutable(container, failure):
        failure = _with_architecture(cluster, container, failure, contrast, is_guess=True)
    elif not contrast and not lines and _may_be_unexecutable(container, failure):
        failure = _with_architecture_hint(cluster, container, failure)
    is_own_log = log is not None and log.pod_name == container.pod.name
    return _Crash(container, failure, logs.make_container_log(container.name, lines) if is_own_log else None)


def _may_be_unexecutable(container: PodContainer, failure: ContainerFailure) -> bool:
    """A program that has said anything, or has run for a while, was built for its CPU."""
    ending, length = container.last_ending, container.last_run_length
    if failure.code not in (causes.CRASH_LOOP.code, causes.COMMAND_NOT_EXECUTABLE.code) or not ending or ending.message:
        return False
    return ending.exit_code in _EXEC_FORMAT_EXIT_CODES and (length is None or length <= _IMMEDIATE_END)


def _with_architecture_hint(cluster: Cluster, container: PodContainer, failure: ContainerFailure) -> ContainerFailure:
    """With no replica to compare it with, only the log can tell."""
    architecture = replicas.get_architecture(cluster, container.pod)
    if architecture in ("", _USUAL_ARCHITECTURE) or container.last_run_length is None:
        return failure
    hint = (
        f'It ends at once, and its node is {architecture}. If the log says "exec format error", use an image that has '
        f"a build for {architecture}."
    )
    return failure._replace(advice=join_sentences(failure.advice, hint))


def _with_architecture(
    cluster: Cluster,
    container: PodContainer,
    failure: ContainerFailure,
    contrast: replicas.Contrast | None,
    *,
    is_guess: bool = False,
) -> ContainerFailure:
    architecture = replicas.get_architecture(cluster, container.pod)
    if not architecture:
        return failure
    lacks_build = f"{'probably ' if is_guess else ''}has no build for {architecture}"
    advice = failure.advice
    if contrast and contrast.working_architecture:
        advice = (
            f"Use a multi-architecture image, or add the nodeSelector {ARCH_LABEL}={contrast.working_architecture}."
        )
    node_name = container.pod.spec.node_name
    return failure._replace(
        code=causes.WRONG_ARCHITECTURE.code,
        clause=f"the image of {container.title} {lacks_build}, the architecture of {node_name}",
        brief=f"{container.name}'s image {lacks_build}",
        advice=advice,
        detail="It ends at once, as a program for another CPU does." if is_guess else "",
        remedies=(Remedy.WORKING_ARCHITECTURE,),
    )


def _make_cause_key(container: PodContainer, failure: ContainerFailure) -> Hashable:
    """Where the code says why a container ends, it does not matter how each replica took the signal."""
    ending = container.last_ending
    return failure.code, container.name, ending.exit_code if ending and failure.code in _VAGUE_CODES else None


def _describe_history(cluster: Cluster, container: PodContainer) -> str:
    """The end of the headline: ": 7 restarts, last ended 40s ago"."""
    ending, now = container.last_ending, get_reliable_time(cluster)
    ended_at = ending.finished_at if ending else None
    # The time of a dump is its newest timestamp elsewhere, which may be older than this one.
    age = format_duration(now - ended_at) if now and ended_at and now > ended_at else ""
    if not container.status.restart_count:
        return f", {age} ago" if age else ""
    restarts = format_count(container.status.restart_count, "restart")
    return f": {restarts}, last ended {age} ago" if age else f": {restarts}"


def _describe_effect(container: PodContainer) -> str:
    """Says what is not obvious: that the pod looks well just now, or that this container holds up the others."""
    if container.pod.is_finished:
        return ""
    if container.status.ready:
        return "It is ready just now, but it is too early to say that it has recovered."
    if container.has_failed and container.restart_policy == "Never":
        return "It is not started again, since its restartPolicy is Never."
    if container.is_init and container.pod.status.phase == "Pending":
        return "The pod's other containers wait for it."
    if container.is_init and container.spec.is_sidecar:
        return "A sidecar counts for readiness, so the pod gets no traffic."
    return ""
