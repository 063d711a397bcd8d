"""One container of a pod with all that is known about it, and the form that its explanation takes."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from unpend.catalog.causes.remedies import Remedy
from unpend.model.objects.events import Event
from unpend.model.objects.pods import Container, ContainerStateTerminated, ContainerStatus, Pod
from unpend.text.notes import Note, NoteKind

ProbeKind = Literal["liveness", "readiness", "startup"]


class ContainerFailure(NamedTuple):
    """What is wrong with one container, or with the readiness of its pod."""

    code: str
    # With its subject, and no full stop: "container api is killed for using more than its 256Mi of memory".
    clause: str
    brief: str
    advice: str = ""
    # Further sentences.
    detail: str = ""
    verdict: Literal["crashing", "unready"] = "crashing"
    # The run whose log is worth reading, if any.
    log: Literal["previous", "current"] | None = None
    # The likeliest first, and the probe that they are about.
    remedies: tuple[Remedy, ...] = ()
    probe: ProbeKind | None = None
    # What to look at before any remedy. Unlike `advice`, it is still worth saying beside a suggestion.
    first_check: str = ""

    def list_notes(self) -> list[Note]:
        kind = NoteKind.UNCHECKED_SUGGESTION if self.remedies else NoteKind.GENERAL
        return [note for note in (Note(self.first_check), Note(self.advice, kind=kind)) if note.text]


class PodContainer(NamedTuple):
    """A container's spec and status side by side."""

    pod: Pod
    spec: Container
    status: ContainerStatus
    is_init: bool
    # Newest first. They include the events that name no container, as those of `kubectl describe` do not.
    events: Sequence[Event]

    @classmethod
    def from_status(cls, pod: Pod, status: ContainerStatus, pod_events: Sequence[Event] = ()) -> "PodContainer":
        name = status.name
        specs = pod.spec.init_containers + pod.spec.containers
        spec = next((spec for spec in specs if spec.name == name), Container(name))
        is_init = any(other.name == name for other in pod.status.init_container_statuses)
        events = [event for event in pod_events if event.container_name in ("", name)]
        return cls(pod, spec, status, is_init, events)

    @property
    def name(self) -> str:
        return self.status.name

    @property
    def title(self) -> str:
        """Its role and its name: "init container migrate"."""
        if not self.is_init:
            return f"container {self.name}"
        return f"sidecar {self.name}" if self.spec.is_sidecar else f"init container {self.name}"

    @property
    def restart_policy(self) -> str:
        """Under `Always`, a plain init container is still only run until it succeeds."""
        if self.pod.is_finished:
            return "Never"
        policy = self.spec.restart_policy or self.pod.spec.restart_policy
        if policy == "Always" and self.is_init and not self.spec.is_sidecar:
            return "OnFailure"
        return policy

    @property
    def has_completed(self) -> bool:
        """Whether it has done its work, and is not meant to run again."""
        ending = self.status.state.terminated
        return ending is not None and not ending.exit_code and self.restart_policy != "Always"

    @property
    def has_failed(self) -> bool:
        """Whether it has ended when it should not have, and has not been started again."""
        return self.status.state.terminated is not None and not self.has_completed

    @property
    def waiting_reason(self) -> str:
        return self.status.state.waiting.reason if self.status.state.waiting else ""

    @property
    def last_ending(self) -> ContainerStateTerminated | None:
        return self.status.state.terminated or self.status.last_state.terminated

    @property
    def last_run_length(self) -> timedelta | None:
        """None if it is not known. A process that never started is given the year 1970 as its start."""
        ending = self.last_ending
        if not ending or not ending.started_at or not ending.finished_at:
            return None
        return ending.finished_at - ending.started_at if ending.started_at.timestamp() > 0 else timedelta(0)


class FailingContainer(NamedTuple):
    """What the search for suggestions starts from."""

    container: PodContainer
    failure: ContainerFailure


def list_pod_containers(pod: Pod, events: Sequence[Event] = ()) -> list[PodContainer]:
    """Those that have a status, with the init containers first. An ephemeral container is none of the pod's health."""
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return [PodContainer.from_status(pod, status, events) for status in statuses]
