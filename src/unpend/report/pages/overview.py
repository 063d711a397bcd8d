"""The overview that stands for the cases when there are many causes: a few lines for each, the worst first."""

from collections.abc import Sequence

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.findings import Finding
from unpend.model.kinds import kind_of_owner
from unpend.model.objects.pods import Pod
from unpend.report.pages.elements import CaseOverview, OverviewGroup, OverviewRow, Paragraph
from unpend.report.pages.findings import measure_time_stuck
from unpend.report.pages.outline import CauseGroup, Outline, Replicas
from unpend.text.english import format_count, format_duration, format_list, to_clause
from unpend.view import ClusterView

# Up to this many causes are told in full.
_MAX_FULL_CAUSES = 3
_MAX_FULL_WORKLOADS = 30
_MAX_NAMED_VICTIMS = 12
_MAX_REMEDY_LENGTH = 100
# With the other verdicts, the first note may be about an autoscaler, or about what was not checked.
_VERDICTS_WITH_REMEDY_FIRST = ("crashing", "unready", "starting", "not-created")


def build_case_overview(view: ClusterView, outline: Outline) -> CaseOverview | None:
    """None if the causes are few, or are all of one workload, about which no narrower question can be asked."""
    workload_count = outline.count_stuck_workloads()
    cause_count = len(outline.groups) + len(outline.ungrouped)
    # A long list of one cause's workloads would hide the other causes too.
    max_causes = _MAX_FULL_CAUSES if workload_count <= _MAX_FULL_WORKLOADS else 1
    if cause_count <= max_causes or workload_count < 2:
        return None
    reasons = format_count(outline.count_causes(), "reason")
    return CaseOverview(
        headline=f"{workload_count} workloads are stuck, for {reasons}.",
        groups=list(map(_build_group, outline.groups)),
        rows=[_build_row(view.cluster, replicas) for replicas in outline.ungrouped],
        next_step=_suggest_whole_story(view, outline),
    )


def _build_group(group: CauseGroup) -> OverviewGroup:
    names = [f"{_name_workload(replicas.finding)} {_format_ready(replicas)}".rstrip() for replicas in group.workloads]
    remedies = set(map(_name_remedy, [group.root] if group.root else group.workloads))
    remedy = remedies.pop() if len(remedies) == 1 else ""
    return OverviewGroup(group.summary, format_list(names, _MAX_NAMED_VICTIMS), remedy)


def _build_row(cluster: Cluster, replicas: Replicas) -> OverviewRow:
    finding = replicas.finding
    durations = list(filter(None, (measure_time_stuck(cluster, pod.finding) for pod in replicas.pods)))
    return OverviewRow(
        name=_name_workload(finding),
        ready=_format_ready(replicas),
        duration=format_duration(max(durations)) if durations else "",
        cause=_describe_briefly(finding),
        remedy=_name_remedy(replicas),
    )


def _name_remedy(replicas: Replicas) -> str:
    """The best fix. Without one, the first piece of advice, if that is short and needs no command."""
    if replicas.proposals:
        best = replicas.proposals[0]
        return f"{'Try' if best.is_suggestion else 'Fix'}: {best.title}"
    finding = replicas.finding
    if finding.root_cause or finding.verdict not in _VERDICTS_WITH_REMEDY_FIRST or not finding.notes:
        return ""
    note = finding.notes[0]
    if note.command or len(note.text) > _MAX_REMEDY_LENGTH:
        return ""
    return f"Advice: {note.text.rstrip('.')}"


def _describe_briefly(finding: Finding) -> str:
    if root_cause := finding.root_cause:
        return f"probably: {root_cause.clause}" if root_cause.is_guess else root_cause.clause
    brief = finding.cause.brief or to_clause(finding.cause.headline)
    return brief if finding.is_stuck else f"not stuck so far: {brief}"


def _name_workload(finding: Finding) -> str:
    # A static pod's owner is its node.
    has_workload = finding.owner and finding.owner.kind != "Node"
    name = finding.owner.name if finding.owner and has_workload else finding.name
    return f"{finding.namespace}/{name}" if finding.namespace else name


def _format_ready(replicas: Replicas) -> str:
    if replicas.ready:
        return f"{replicas.ready.ready}/{replicas.ready.wanted}"
    pod = replicas.finding.subject
    return f"{int(pod.is_ready)}/1" if isinstance(pod, Pod) and not pod.controller else ""


def _suggest_whole_story(view: ClusterView, outline: Outline) -> Paragraph:
    first: Sequence[Replicas] = outline.groups[0].workloads if outline.groups else outline.ungrouped
    finding = first[0].finding
    subject = finding.owner if finding.owner and kind_of_owner(finding.owner) else finding.subject
    if subject.kind == "Node":
        subject = finding.subject
    command = view.origin.build_unpend_command(f"{subject.kind.lower()}/{subject.name}", namespace=finding.namespace)
    return Paragraph("For the whole story, name a workload:", str(command))
