"""Changes of a probe that fails: more time, or another port or scheme."""

import math
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from unpend.fixes.moves.move import Impact, Move
from unpend.fixes.suggestions.suggestion import FailingWorkload, Suggestion, set_fields
from unpend.messages.containers.probes import compute_probe_time, get_probe
from unpend.model.documents import from_document
from unpend.model.objects.pods import Probe
from unpend.model.patches import FieldPath, value_at
from unpend.simulation.controllers.fix_target import RawObject
from unpend.text.english import format_duration
from unpend.text.redacted import contains_redacted_value
from unpend.text.secrets import find_secrets, is_plain_setting

# A program that was not up in time gets this many times as long, and at least the second.
_GROWTH = 3
_SHORTEST_START = timedelta(minutes=5)
_SHORTEST_TIMEOUT_SECONDS = 5
_NETWORK_HANDLERS = ("httpGet", "tcpSocket", "grpc")
_COPIED_FIELDS = (*_NETWORK_HANDLERS, "exec", "timeoutSeconds")


class _WrittenProbe(NamedTuple):
    """The failing probe as the template has it. A mesh may have given the pod's own another port and path."""

    path: FieldPath
    document: RawObject
    probe: Probe
    # Such as "the liveness probe of api".
    title: str


def suggest_more_time_to_start(failing: FailingWorkload) -> Iterator[Suggestion]:
    """Adds a startup probe that asks what the liveness probe asks, or gives the present one more tries."""
    written = _find_probe(failing)
    if written is None:
        return
    probe = written.probe
    allowance = max(_GROWTH * compute_probe_time(probe, probe.failure_threshold), _SHORTEST_START)
    seconds, duration = int(allowance.total_seconds()), format_duration(allowance)
    values: dict[FieldPath, object]
    if failing.failure.probe == "startup":
        tries = math.ceil((seconds - probe.initial_delay_seconds) / max(probe.period_seconds, 1))
        title = f"raise the failureThreshold of {written.title} to {tries}, which allows {duration} to start"
        values = {(*written.path, "failureThreshold"): tries}
    elif not failing.is_bare_pod and _can_be_copied(written.document):
        copied = {field: written.document[field] for field in _COPIED_FIELDS if field in written.document}
        period = Probe().period_seconds
        startup_probe = copied | {"periodSeconds": period, "failureThreshold": math.ceil(seconds / period)}
        title = f"add a startup probe that gives {failing.container.name} {duration} to start"
        values = {(*written.path[:-1], "startupProbe"): startup_probe}
    else:
        title = f"raise the initialDelaySeconds of {written.title} to {seconds}"
        values = {(*written.path, "initialDelaySeconds"): seconds}
    side_effect = f"A program that hangs at its start is then restarted only after {duration}."
    move = Move("time to start", title, "low", 2, (side_effect,), set_fields(values))
    yield Suggestion(move, "whether the program is only slow to start")


def suggest_more_failures(failing: FailingWorkload) -> Iterator[Suggestion]:
    if written := _find_probe(failing):
        old = written.probe.failure_threshold
        wait = format_duration(timedelta(seconds=_GROWTH * old * written.probe.period_seconds))
        side_effect = f"A program that hangs for good is then restarted only after about {wait}."
        move = _build_raise(written, "failureThreshold", old, _GROWTH * old, side_effect)
        yield Suggestion(move._replace(cost=2), "whether the program only stalls for a moment")


def suggest_longer_timeout(failing: FailingWorkload) -> Iterator[Suggestion]:
    if written := _find_probe(failing):
        old = written.probe.timeout_seconds
        new = max(_GROWTH * old, _SHORTEST_TIMEOUT_SECONDS)
        move = _build_raise(written, "timeoutSeconds", old, new, "A slow answer then counts as a good one.")
        yield Suggestion(move, f"whether the program answers within {new}s")


def suggest_declared_port(failing: FailingWorkload) -> Iterator[Suggestion]:
    """Only if the container declares a single TCP port, so that there is no choice to make."""
    written = _find_probe(failing)
    ports = {port.container_port for port in failing.container.spec.ports if port.protocol in ("", "TCP")}
    if written is None or written.probe.address is None or len(ports) != 1:
        return
    old, new = written.probe.address.port, ports.pop()
    if old == new:
        return
    # Probes are often copies of each other, and the pod needs all of them to pass.
    container_path = written.path[:-1]
    paths = [
        (*container_path, f"{kind}Probe", handler, "port")
        for kind in ("startup", "liveness", "readiness")
        for handler in _NETWORK_HANDLERS
    ]
    values: dict[FieldPath, object] = {path: new for path in paths if value_at(failing.template_spec, path) == old}
    which = written.title if len(values) == 1 else failing.name_setting(f"the {len(values)} probes")
    title = f"change the port of {which} from {old} to {new}"
    move = Move("probe port", title, "low", 1, build_patch=set_fields(values), impact=Impact.CORRECTION)
    yield Suggestion(move, f"whether the program answers it on port {new}")


def suggest_other_scheme(failing: FailingWorkload) -> Iterator[Suggestion]:
    written = _find_probe(failing)
    if written is None or written.probe.http_get is None:
        return
    scheme = "HTTP" if written.probe.http_get.scheme.upper() == "HTTPS" else "HTTPS"
    patch = set_fields({(*written.path, "httpGet", "scheme"): scheme})
    title = f"set the scheme of {written.title} to {scheme}"
    move = Move("probe scheme", title, "low", 1, build_patch=patch, impact=Impact.CORRECTION)
    yield Suggestion(move, f"whether the program answers it over {scheme}")


def _build_raise(written: _WrittenProbe, field: str, old: int, new: int, side_effect: str) -> Move:
    title = f"raise the {field} of {written.title} from {old} to {new}"
    return Move(field, title, "low", 1, (side_effect,), set_fields({(*written.path, field): new}))


def _find_probe(failing: FailingWorkload) -> _WrittenProbe | None:
    """None if the template lacks it, or its times have been changed since the pod was made."""
    kind, container_path = failing.failure.probe, failing.container_path
    if kind is None or container_path is None:
        return None
    path = (*container_path, f"{kind}Probe")
    document, running = value_at(failing.template_spec, path), get_probe(failing.container, kind)
    if document is None or running is None:
        return None
    probe = from_document(document, Probe)
    written_startup_probe = value_at(failing.template_spec, (*container_path, "startupProbe"))
    has_new_startup_probe = written_startup_probe and not failing.container.spec.startup_probe
    if has_new_startup_probe or _list_times(probe) != _list_times(running):
        return None
    return _WrittenProbe(path, document, probe, failing.name_setting(f"the {kind} probe"))


def _list_times(probe: Probe) -> tuple[int, ...]:
    return probe.initial_delay_seconds, probe.timeout_seconds, probe.period_seconds, probe.failure_threshold


def _can_be_copied(probe: RawObject) -> bool:
    """A copy is printed, and a probe's command or header may hold a login."""
    shows_secret = not all(is_plain_setting(probe, path) for path, _ in find_secrets(probe))
    return not shows_secret and not contains_redacted_value(probe)
