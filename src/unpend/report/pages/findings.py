"""The elements that show one finding: its title, its evidence and its advice."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.findings import Finding, time_since
from unpend.diagnosis.unscheduled.preemption import MAX_COMPARED_CANDIDATES, list_preemption_candidates
from unpend.model.meta import MANAGED_BY_LABEL, find_condition
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.report.pages.elements import (
    Advice,
    Background,
    Badge,
    Block,
    Case,
    CodeBlock,
    ExampleTable,
    Paragraph,
    SentenceList,
    Tone,
)
from unpend.report.pages.node_map import PartitionMap
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.simulation.controllers.replica_counts import ReadyCount
from unpend.text.english import format_duration, format_list
from unpend.text.notes import Note

_DOUBTFUL_VERDICTS = ("unknown", "provisioning", "preempts", "fits")
# For these the pod's phase misleads: one that keeps crashing is Running.
_STATES_BY_VERDICT = {"crashing": "Crashing", "unready": "Not ready", "terminating": "Terminating", "failed": "Failed"}
# A workload's conditions that date its trouble, the most telling first.
_FAILURE_CONDITIONS = (("Failed", "True"), ("ReplicaFailure", "True"), ("Available", "False"), ("Progressing", "False"))


def build_finding_case(
    cluster: Cluster, finding: Finding, build_blocks: Callable[[], Sequence[Block]], ready: ReadyCount | None = None
) -> Case:
    facts = [
        _describe_state(cluster, finding),
        _describe_owner(cluster, finding),
        _describe_revision(cluster, finding),
        _describe_readiness(finding, ready),
    ]
    return Case(
        name=f"{finding.namespace}/{finding.name}" if finding.namespace else finding.name,
        tone="bad" if finding.is_stuck else "good",
        verdict=Badge(finding.verdict, _choose_verdict_tone(finding)),
        summary=finding.summary,
        build_blocks=build_blocks,
        facts=list(filter(None, facts)),
    )


def describe_revision_change(finding: Finding) -> list[Block]:
    return [Paragraph(finding.revision_change.summary)] if finding.revision_change else []


def build_evidence(finding: Finding) -> list[Block]:
    """Shows what the summary leaves untold: further blockers, each node's, victims of preemption, and logs."""
    blocks: list[Block] = [SentenceList([f"Also: {blocker.detail}." for blocker in finding.further_blockers])]
    if nodes := build_node_map(finding):
        explains_cause = not finding.feasible_nodes and nodes.has_untold_blockers()
        blocks.append(nodes if explains_cause else Background([nodes]))
    # The summary has named the victims on one node, and the candidates that it compared are cached.
    if finding.preemption and len(list_preemption_candidates(finding.preemption, MAX_COMPARED_CANDIDATES)) > 1:
        blocks.append(ExampleTable("Preemption", ("Node", "Would evict"), partial(_list_victims, finding.preemption)))
    return blocks + _quote_output(finding)


def build_root_cause_blocks(root: Finding) -> list[Block]:
    """The diagnosis of another object, within the case of its victim."""
    return [
        Paragraph(root.summary_under_name),
        *describe_revision_change(root),
        *_quote_output(root),
        build_advice(root.notes),
    ]


def measure_time_stuck(cluster: Cluster, finding: Finding) -> timedelta | None:
    return time_since(cluster, _find_start_of_trouble(finding))


def build_node_map(finding: Finding) -> PartitionMap | None:
    if finding.nodes is None or not finding.nodes.cluster.nodes:
        return None
    return PartitionMap(finding.nodes, finding.blockers)


def build_advice(notes: Iterable[Note]) -> Advice:
    return Advice(list(map(note_to_paragraph, notes)))


def note_to_paragraph(note: Note) -> Paragraph:
    return Paragraph(note.text, str(note.command) if note.command else "")


def quote_recorded_message(finding: Finding) -> Background:
    paragraphs = [Paragraph(finding.recorded_message)] if finding.recorded_message else []
    return Background(paragraphs, "What Kubernetes said")


def _quote_output(finding: Finding) -> list[Block]:
    """A termination message is often a copy of the end of the log, and is then shown once."""
    logs = dict(finding.logs)
    blocks: list[Block] = [
        CodeBlock("\n".join(lines), "text", f"The last words of container {container}:")
        for container, lines in finding.termination_messages
        if lines and lines[-1] not in logs.get(container, ())
    ]
    for container, lines in logs.items():
        blocks.append(CodeBlock("\n".join(lines), "text", f"The end of the log of container {container}:"))
    return blocks


def _list_victims(result: ScheduleResult, max_nodes: int | None) -> list[tuple[str, str]]:
    return [
        (result.cluster.nodes[node].name, format_list(victim.full_name for victim in victims))
        for node, victims in list_preemption_candidates(result, max_nodes)
    ]


def _choose_verdict_tone(finding: Finding) -> Tone:
    if not finding.is_stuck:
        return "good"
    return "doubtful" if finding.verdict in _DOUBTFUL_VERDICTS else "bad"


def _describe_state(cluster: Cluster, finding: Finding) -> str:
    subject = finding.subject
    if finding.verdict in _STATES_BY_VERDICT:
        state = _STATES_BY_VERDICT[finding.verdict]
    elif isinstance(subject, Pod):
        state = subject.status.phase
    else:
        return "Pods not created" if finding.verdict in ("not-created", "gated") else ""
    duration = measure_time_stuck(cluster, finding)
    # Each restart may make a pod ready for a moment, so the time since then says nothing.
    if state == "Crashing":
        return state
    if duration and state == "Failed":
        return f"Failed {format_duration(duration)} ago"
    return f"{state} for {format_duration(duration)}" if duration else state


def _find_start_of_trouble(finding: Finding) -> datetime | None:
    subject = finding.subject
    if isinstance(subject, PodController):
        conditions = subject.status.conditions
        failures = (find_condition(conditions, *wanted) for wanted in _FAILURE_CONDITIONS)
        return next((condition.last_transition_time for condition in failures if condition), None)
    if not isinstance(subject, Pod):
        return None
    if subject.is_terminating:
        return subject.metadata.deletion_timestamp
    if subject.status.phase == "Pending":
        return subject.metadata.creation_timestamp
    unready = find_condition(subject.status.conditions, "Ready", "False")
    since = unready.last_transition_time if unready else None
    if since and finding.verdict == "crashing" and _was_ready_after_restart(subject, since):
        return None
    return since


def _was_ready_after_restart(pod: Pod, unready_since: datetime) -> bool:
    """If so, the time only dates the latest crash of many."""
    statuses = (status for status in pod.status.container_statuses if status.restart_count and not status.ready)
    endings = (status.state.terminated or status.last_state.terminated for status in statuses)
    starts = (ending.started_at for ending in endings if ending and ending.started_at)
    # A process that never started is given the year 1970 as its start.
    return any(start <= unready_since for start in starts if start.year > 1970)


def _describe_readiness(finding: Finding, ready: ReadyCount | None) -> str:
    """A Job's pods are to end, and not to be ready."""
    if ready is None or (finding.owner and finding.owner.kind == "Job"):
        return ""
    return f"{ready.ready} of {ready.wanted} ready"


def _describe_revision(cluster: Cluster, finding: Finding) -> str:
    change = finding.revision_change
    if change is None or not change.revision:
        return ""
    age = time_since(cluster, change.since)
    since = f" since {format_duration(age)} ago" if age and age.total_seconds() >= 1 else ""
    return f"revision {change.revision}{since}"


def _describe_owner(cluster: Cluster, finding: Finding) -> str:
    """Names the product or the controller that made the owner, if there is one, and otherwise the owner itself."""
    owner = finding.owner
    if finding.product:
        return f"{owner.kind if owner else 'Pod'} made by {finding.product}"
    if owner is None:
        return ""
    references = cluster.owner_chain_of(finding.subject)
    top_owner = cluster.find_owner(references[-1], finding.namespace) if references else None
    manager = top_owner.metadata.labels.get(MANAGED_BY_LABEL) if top_owner else None
    if manager and manager != "Helm":
        return f"{owner.kind} made by {manager}"
    return f"{owner.kind} {owner.name}"
