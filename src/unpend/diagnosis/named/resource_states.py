"""Reads what the status of a custom resource says. The catalog has the words that operators use."""

from collections.abc import Iterable
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from unpend.catalog.operators import status_conventions as conventions
from unpend.model.objects.custom_resources import CustomCondition, CustomResource
from unpend.text.english import format_quote


class Health(Enum):
    """What a status amounts to."""

    FAILED = auto()
    # It does not work, which is normal while it is being set up.
    UNREADY = auto()
    PROGRESSING = auto()
    # It is about an earlier version of the spec.
    OUTDATED = auto()
    # It has finished, or is switched off.
    RESTING = auto()
    WELL = auto()
    UNCLEAR = auto()


class ResourceState(NamedTuple):
    """The part of a status that tells most."""

    health: Health
    # The condition or the phase: "Ready=False (BadVersion)".
    label: str = ""
    message: str = ""
    since: datetime | None = None
    # Whether the status also says that the operator is still at work.
    is_in_progress: bool = False

    @property
    def is_failing(self) -> bool:
        return self.health in (Health.FAILED, Health.UNREADY)

    def __str__(self) -> str:
        return f"{self.label}: {self.message}" if self.message else self.label


def read_state(resource: CustomResource) -> ResourceState:
    status = resource.status
    phase = status.phase.lower()
    failed = _find_condition(resource, conventions.FAILED_CONDITIONS)
    unready = _find_condition(resource, conventions.UNREADY_CONDITIONS)
    failing = failed or unready
    if _is_outdated(resource, failing):
        return ResourceState(Health.OUTDATED)
    if failing and failing.reason.lower() in conventions.RESTING_WORDS:
        return _read_condition(resource, Health.RESTING, failing)
    if failed:
        return _read_condition(resource, Health.FAILED, failed)
    if phase in conventions.FAILED_PHASES:
        return _read_failed_phase(resource, unready)
    return _read_readiness(resource, unready)


def _read_failed_phase(resource: CustomResource, unready: CustomCondition | None) -> ResourceState:
    """If the phase has no message, a condition that is False may have one, also of a type that is not known."""
    state = _read_phase(resource, Health.FAILED)
    if state.message:
        return state
    if unready:
        return _read_condition(resource, Health.FAILED, unready)
    unmet = next((item for item in resource.status.conditions if item.status == "False" and item.message), None)
    if unmet is None:
        return state
    detail = _read_condition(resource, Health.FAILED, unmet)
    return state._replace(label=f"{state.label}, and {detail.label}", message=detail.message)


def _read_readiness(resource: CustomResource, unready: CustomCondition | None) -> ResourceState:
    phase = resource.status.phase.lower()
    if resting := _find_condition(resource, conventions.RESTING_CONDITIONS):
        return _read_condition(resource, Health.RESTING, resting)
    if phase in conventions.RESTING_WORDS or resource.is_switched_off:
        return _read_phase(resource, Health.RESTING)
    progressing = _find_condition(resource, conventions.PROGRESSING_CONDITIONS)
    if unready:
        is_in_progress = progressing or {phase, unready.reason.lower()} & conventions.PROGRESSING_WORDS
        return _read_condition(resource, Health.UNREADY, unready)._replace(is_in_progress=bool(is_in_progress))
    return _read_state_without_failure(resource, progressing)


def _read_state_without_failure(resource: CustomResource, progressing: CustomCondition | None) -> ResourceState:
    """Progressing=True stays after a rollout has finished, so a sign of being well outranks it."""
    phase = resource.status.phase.lower()
    if well := _find_condition(resource, conventions.WELL_CONDITIONS):
        return _read_condition(resource, Health.WELL, well)
    if phase in conventions.WELL_PHASES:
        return _read_phase(resource, Health.WELL)
    if progressing:
        return _read_condition(resource, Health.PROGRESSING, progressing)._replace(is_in_progress=True)
    if phase in conventions.PROGRESSING_WORDS:
        return _read_phase(resource, Health.PROGRESSING)._replace(is_in_progress=True)
    return _read_phase(resource, Health.UNCLEAR)


def _is_outdated(resource: CustomResource, failing: CustomCondition | None) -> bool:
    """Some operators raise the status's own number only when they succeed, so that of the condition comes first."""
    observed = (failing.observed_generation if failing else 0) or resource.status.observed_generation
    return 0 < observed < resource.metadata.generation


def _find_condition(resource: CustomResource, wanted: Iterable[tuple[str, str]]) -> CustomCondition | None:
    # A few operators keep a history, in which the last entry of a type counts.
    by_type = {condition.type: condition for condition in resource.status.conditions}
    return next((by_type[name] for name, status in wanted if name in by_type and by_type[name].status == status), None)


def _read_condition(resource: CustomResource, health: Health, condition: CustomCondition) -> ResourceState:
    reason = f" ({format_quote(condition.reason)})" if condition.reason else ""
    message = format_quote(condition.message or resource.status.message)
    since = condition.last_transition_time or resource.metadata.creation_timestamp
    return ResourceState(health, f"{condition.type}={condition.status}{reason}", message, since)


def _read_phase(resource: CustomResource, health: Health) -> ResourceState:
    status = resource.status
    changes = filter(None, (condition.last_transition_time for condition in status.conditions))
    since = max(changes, default=resource.metadata.creation_timestamp)
    label = f"phase {format_quote(status.phase)}" if status.phase else ""
    return ResourceState(health, label, format_quote(status.message), since)
