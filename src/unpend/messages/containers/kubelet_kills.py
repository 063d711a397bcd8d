"""Containers that the kubelet kills, because a probe or the postStart hook fails, or their sandbox is gone.

The status never says so: it shows only how the program took the signal. Events do, but they expire after an hour, and
the kubelet drops most of those of a pod that has many. So an old event still counts if the exit code agrees with it.
"""

import re
from datetime import timedelta

from unpend.catalog.causes import containers as causes
from unpend.catalog.causes.remedies import Remedy
from unpend.messages.containers.container import ContainerFailure, PodContainer, ProbeKind
from unpend.messages.containers.exit_codes import SIGKILL, SIGTERM, STOPPED_CODES, format_exit_code
from unpend.messages.containers.probes import (
    compute_probe_time,
    get_probe,
    list_probe_failures,
    report_on_probe,
)
from unpend.messages.containers.restarts import BACK_OFF_RESET, HOOK_ERROR_REASON
from unpend.model.objects.events import Event
from unpend.model.objects.pods import ContainerStateTerminated
from unpend.text.english import format_duration, join_sentences, upper_first

_KILLING_PROBES: tuple[ProbeKind, ...] = ("startup", "liveness")
_PROBE_KILL = re.compile(r"Container (?:(\S+) )?failed (?P<kind>liveness|startup) probe")
# The wording of kubelets that had only liveness probes.
_EARLY_PROBE_KILL = re.compile(r'container "([^"]+)" is unhealthy, it will be killed')
# For the runtime's own delays, and for timestamps that are in whole seconds.
_SLACK = timedelta(seconds=5)


def explain_hook_kill(container: PodContainer) -> ContainerFailure | None:
    """None unless the postStart hook failed. Its message is never quoted, since that may hold the hook's command."""
    ending = container.last_ending
    events = [event for event in container.events if event.reason == "FailedPostStartHook"]
    is_told_by_event = any(not ending or _explains_ending(event, container, ending) for event in events)
    if container.waiting_reason != HOOK_ERROR_REASON and not is_told_by_event:
        return None
    detail = ""
    if ending and ending.exit_code not in STOPPED_CODES:
        detail = f"It ends with {format_exit_code(ending.exit_code)}, and a hook also fails if the program ends first."
    return ContainerFailure(
        causes.POST_START_HOOK.code,
        f"{container.title} is killed because its postStart hook fails",
        f"{container.name}'s postStart hook fails",
        "Correct lifecycle.postStart. The hook starts together with the program, so it has to wait for whatever it "
        "needs. Its output is in the kubelet's log on the node, and not in the container's.",
        detail,
    )


def explain_probe_kill(container: PodContainer, ending: ContainerStateTerminated) -> ContainerFailure | None:
    """None unless an event says that a probe had the container killed, or the length of its run suggests it."""
    for event in container.events:
        kind = _read_killing_probe(event, container)
        if kind and _explains_ending(event, container, ending):
            return _describe_probe_kill(container, ending, kind, is_guess=False)
    if ending.exit_code not in STOPPED_CODES:
        return None
    for kind in _KILLING_PROBES:
        has_failed = any(_is_of_last_run(event, ending) for event in list_probe_failures(container, kind))
        if (has_failed and (ending.exit_code or _is_long_run(container))) or _has_run_for_allowance(
            container, ending, kind
        ):
            return _describe_probe_kill(container, ending, kind, is_guess=True)
    return None


def explain_sandbox_kill(
    container: PodContainer, ending: ContainerStateTerminated, *, is_loop: bool
) -> ContainerFailure | None:
    """None unless the pod's sandbox is made anew about as often as the container ends. Once is a reboot."""
    changes = [event for event in container.events if event.reason == "SandboxChanged"]
    is_repeated = sum(max(event.count, 1) for event in changes) > 1
    if not is_loop or not is_repeated or not any(_explains_ending(event, container, ending) for event in changes):
        return None
    if any(_read_killing_probe(event, container) for event in container.events):
        return None
    return ContainerFailure(
        causes.SANDBOX_RECREATED.code,
        f"{container.title} is killed because the pod's sandbox keeps being made anew",
        "its sandbox keeps being made anew",
        "Look at the node. Most often the kubelet and the container runtime use different cgroup drivers: containerd "
        "needs SystemdCgroup = true. A tiny memory limit can also get the sandbox killed.",
    )


def name_possible_killers(container: PodContainer) -> str:
    """A sentence for a container that got a signal which no event explains."""
    if container.spec.liveness_probe:
        return join_sentences("Its liveness probe may be the cause.", report_on_probe(container, "liveness").detail)
    if container.spec.lifecycle and container.spec.lifecycle.post_start:
        return "Its postStart hook may be the cause."
    return ""


def _read_killing_probe(event: Event, container: PodContainer) -> ProbeKind | None:
    match = _PROBE_KILL.search(event.text) or _EARLY_PROBE_KILL.search(event.text)
    if not match or match[1] not in (None, container.name):
        return None
    return "startup" if match.groupdict().get("kind") == "startup" else "liveness"


def _explains_ending(event: Event, container: PodContainer, ending: ContainerStateTerminated) -> bool:
    if ending.exit_code in (SIGKILL, SIGTERM):
        return True
    if not event.last_seen or not ending.started_at:
        # With no times, the kills must account for a good part of the restarts.
        return not ending.exit_code or 2 * max(event.count, 1) >= container.status.restart_count
    length = container.last_run_length
    return _is_of_last_run(event, ending) or (not ending.exit_code and length is not None and length > _SLACK)


def _is_long_run(container: PodContainer) -> bool:
    """Too long for a program that ends with 0 because it has nothing to do."""
    return (container.last_run_length or timedelta(0)) >= BACK_OFF_RESET


def _is_of_last_run(event: Event, ending: ContainerStateTerminated) -> bool:
    return not event.last_seen or not ending.started_at or event.last_seen >= ending.started_at


def _has_run_for_allowance(container: PodContainer, ending: ContainerStateTerminated, kind: ProbeKind) -> bool:
    """Whether the run was just as long as it would be if the probe had never succeeded."""
    probe, length = get_probe(container, kind), container.last_run_length
    if probe is None or length is None:
        return False
    shortest = compute_probe_time(probe, probe.failure_threshold - 1)
    longest = compute_probe_time(probe, probe.failure_threshold + 1) + _SLACK
    # SIGKILL comes only at the end of the grace period.
    grace_seconds = container.pod.spec.termination_grace_period_seconds if ending.exit_code == SIGKILL else 0
    return max(shortest, _SLACK) <= length and (length - longest).total_seconds() <= grace_seconds


def _describe_probe_kill(
    container: PodContainer, ending: ContainerStateTerminated, kind: ProbeKind, *, is_guess: bool
) -> ContainerFailure:
    report = report_on_probe(container, kind)
    is_starting = kind == "startup" or not _has_got_past_its_start(container)
    more_time = Remedy.MORE_TIME_TO_START if is_starting else Remedy.MORE_PROBE_FAILURES
    sentences = [report.detail]
    if probe := get_probe(container, kind):
        allowance = format_duration(compute_probe_time(probe, probe.failure_threshold))
        if is_starting:
            sentences.append(f"It gives the program about {allowance} to start.")
    if is_guess and (length := container.last_run_length):
        sentences.append(f"No event records the kill, but the last run ended after {format_duration(length)}.")
    exit_code = upper_first(format_exit_code(ending.exit_code))
    if not is_guess:
        lack_of_memory = ", and not from a lack of memory" if ending.exit_code == SIGKILL else ""
        sentences.append(f"{exit_code} comes from that kill{lack_of_memory}.")
    else:
        sentences.append(f"{exit_code} fits such a kill.")
    killed = "probably killed" if is_guess else "killed"
    # Where more time is the only remedy, the rest of the advice is about another cause.
    first_check = report.advice if report.may_be_slow and not report.remedies else ""
    return ContainerFailure(
        (causes.STARTUP_PROBE if kind == "startup" else causes.LIVENESS_PROBE).code,
        f"{container.title} is {killed} because its {kind} probe fails",
        f"{container.name} is {killed} by its {kind} probe",
        join_sentences("" if first_check else report.advice, _advise_more_time(container, kind)),
        join_sentences(*sentences),
        remedies=(*report.remedies, more_time) if report.may_be_slow else report.remedies,
        probe=kind,
        first_check=first_check,
    )


def _has_got_past_its_start(container: PodContainer) -> bool:
    """Whether the liveness probe must have succeeded in the last run, or waited for a startup probe that did."""
    probe, length = container.spec.liveness_probe, container.last_run_length
    if container.spec.startup_probe:
        return True
    if probe is None or length is None:
        return False
    overrun = length - 2 * compute_probe_time(probe, probe.failure_threshold + 1)
    return overrun.total_seconds() > container.pod.spec.termination_grace_period_seconds


def _advise_more_time(container: PodContainer, kind: ProbeKind) -> str:
    if kind == "startup":
        return "If the program is only slow to start, raise the probe's failureThreshold."
    if container.spec.startup_probe:
        return "It had passed its startup probe, so the program stops answering later on."
    if _has_got_past_its_start(container):
        return "The program had long since started. If it only stalls for a moment, raise the probe's failureThreshold."
    return "If the program is only slow to start, add a startup probe, or a longer initialDelaySeconds."
