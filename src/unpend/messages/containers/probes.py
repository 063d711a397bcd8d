"""A container's probes: what each asks, what it got, and how long it gives the program."""

import re
from datetime import timedelta
from typing import NamedTuple

from unpend.catalog.causes.remedies import Remedy
from unpend.messages.containers.container import PodContainer, ProbeKind
from unpend.messages.probe_results import explain_probe_output
from unpend.model.objects.events import Event
from unpend.model.objects.pods import Probe
from unpend.text.english import format_list, format_quote, join_sentences
from unpend.text.redacted import OMITTED_MESSAGE, is_redacted

# Some charts turn a limit off with a huge `failureThreshold`.
_LONGEST_ALLOWANCE_SECONDS = 24 * 3600


class ProbeReport(NamedTuple):
    """Sentences about a probe that fails. Each is empty if there is nothing to say."""

    detail: str
    advice: str
    remedies: tuple[Remedy, ...] = ()
    # Whether the program may only be slow. An answer such as 404 would be the same later on.
    may_be_slow: bool = True


def get_probe(container: PodContainer, kind: ProbeKind) -> Probe | None:
    spec = container.spec
    return {"liveness": spec.liveness_probe, "readiness": spec.readiness_probe, "startup": spec.startup_probe}[kind]


def compute_probe_time(probe: Probe, attempts: int) -> timedelta:
    """The time from the container's start until the probe has been tried so often."""
    seconds = probe.initial_delay_seconds + attempts * probe.period_seconds
    return timedelta(seconds=min(max(seconds, 0), _LONGEST_ALLOWANCE_SECONDS))


def list_probe_failures(container: PodContainer, kind: ProbeKind) -> list[Event]:
    """The `Unhealthy` events of this probe, newest first."""
    opening = f"{kind.capitalize()} probe "
    return [
        event
        for event in container.events
        if event.reason == "Unhealthy" and opening in event.text and _may_be_about(event, container, kind)
    ]


def report_on_probe(container: PodContainer, kind: ProbeKind) -> ProbeReport:
    """Says what the probe asks and, if an event still tells, what it gets."""
    probe = get_probe(container, kind)
    request = _describe_request(probe) if probe else "is tried"
    output = _find_output(container, kind)
    timeout = f"{probe.timeout_seconds}s" if probe else "its timeout"
    result = None if output is None else explain_probe_output(output, timeout)
    if result:
        detail = f"The probe {request}, and {result.meaning}."
    else:
        detail = f"The probe {request}; no event says what it gets." if probe else ""
    if probe and (mismatch := _explain_port_mismatch(container, probe)) and (not result or result.may_be_wrong_port):
        remedies = (Remedy.DECLARED_PROBE_PORT,)
        return ProbeReport(join_sentences(detail, mismatch), "Check the probe's port first.", remedies)
    if result is None:
        return ProbeReport(detail, "")
    return ProbeReport(detail, result.advice, (result.remedy,) if result.remedy else (), result.may_be_slow)


def _may_be_about(event: Event, container: PodContainer, kind: ProbeKind) -> bool:
    """An event that names no container is told apart from those of the others by the port that it names."""
    probe = get_probe(container, kind)
    if event.container_name or len(container.pod.spec.containers + container.pod.spec.init_containers) <= 1:
        return True
    if probe is None:
        return False
    named_port = re.search(r"[\d\]]:(\d{1,5})[/:\"]", event.text)
    port = probe.address.port if probe.address else None
    return not named_port or not isinstance(port, int) or int(named_port[1]) == port


def _find_output(container: PodContainer, kind: ProbeKind) -> str | None:
    """A probe has "errored" when it could not be run, most often because the container had just been killed."""
    texts = [event.text for event in list_probe_failures(container, kind)]
    for pattern in (r"probe failed:?(.*)", r"probe errored[^:]*:(.*)"):
        for text in texts:
            if match := re.search(pattern, text, re.DOTALL):
                return match[1]
    # A snapshot of version 1 does not even keep which probe an event is about.
    is_omitted = any(event.reason == "Unhealthy" and event.text == OMITTED_MESSAGE for event in container.events)
    return OMITTED_MESSAGE if is_omitted else None


def _describe_request(probe: Probe) -> str:
    if http := probe.http_get:
        scheme = " over HTTPS" if http.scheme.upper() == "HTTPS" else ""
        path = "a path that the snapshot leaves out" if is_redacted(http.path) else format_quote(http.path) or "/"
        return f"asks for {path} on port {http.port}{scheme}"
    if probe.tcp_socket:
        return f"connects to port {probe.tcp_socket.port}"
    if probe.grpc:
        return f"makes a gRPC health check on port {probe.grpc.port}"
    return "runs a command"


def _explain_port_mismatch(container: PodContainer, probe: Probe) -> str:
    """A port's name must be one of the container's own. A number need not be declared, so it is only a hint."""
    if probe.address is None:
        return ""
    port, own_ports = probe.address.port, container.spec.ports
    if isinstance(port, str) and not port.isdecimal():
        names = [own.name for own in own_ports if own.name]
        # `kubectl describe` used to leave the names out.
        if port in names or not (names or container.pod.metadata.uid):
            return ""
        return f"The container has no port named {port}" + (f", only {format_list(names)}." if names else ".")
    pod_spec = container.pod.spec
    declared = {other.container_port for spec in pod_spec.containers + pod_spec.init_containers for other in spec.ports}
    if not own_ports or int(port) in declared:
        return ""
    return f"The container declares port {format_list(str(own.container_port) for own in own_ports)}, but not {port}."
