"""The page of `why` and `fix`: for each workload the cause first, then the evidence, then what to do.

Replicas with one cause become one case, and many workloads with one cause become one group.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from unpend.diagnosis.causes import SharedCause
from unpend.diagnosis.findings import Finding
from unpend.report.pages import findings, fixes
from unpend.report.pages.elements import (
    Background,
    Block,
    Case,
    CaseGroup,
    CaseList,
    CodeBlock,
    FixList,
    Overview,
    Page,
    Paragraph,
    Table,
    Tone,
)
from unpend.report.pages.origin import describe_origin
from unpend.report.results.why import PodResult, WhyResult
from unpend.text.english import format_count, format_list
from unpend.text.notes import Note

if TYPE_CHECKING:
    from unpend.fixes.proposal import Proposal

# From this many workloads on, a cause that they share is told once.
_MIN_GROUP_SIZE = 3
# Up to this many workloads need no table of their causes.
_MAX_CASES_WITHOUT_TABLE = 10
# Commands with more characters than this make the best fix a long one.
_MAX_COMMAND_LENGTH = 400


class _Replicas(NamedTuple):
    """The pods of one workload that have one cause. The first stands for them all."""

    finding: Finding
    proposals: "Sequence[Proposal]"
    pod_count: int


class _Outline(NamedTuple):
    """The workloads under each cause that many share, and the other workloads."""

    grouped: dict[SharedCause, list[_Replicas]]
    ungrouped: list[_Replicas]


def build_page(result: WhyResult) -> Page:
    outline = _build_outline(result)
    case_list = _build_case_list(result, outline)
    return Page(
        command="fix" if result.lists_all_fixes else "why",
        tone=_choose_tone(result),
        headline=_build_overview(outline, case_list) if result.pods else _describe_all_clear(result),
        blocks=[case_list, *map(findings.note_to_paragraph, result.agent_gap_notes)],
        origin=describe_origin(result.view, result.target.namespace),
        warnings=result.warnings,
    )


def build_cases(result: WhyResult) -> CaseList:
    """Builds the cases alone, for another command's page."""
    return _build_case_list(result, _build_outline(result))


def _build_outline(result: WhyResult) -> _Outline:
    workloads = _merge_replicas(result)
    # Each workload has fixes of its own, so there is nothing to tell once.
    if result.lists_all_fixes:
        return _Outline({}, workloads)
    by_cause: dict[SharedCause, list[_Replicas]] = {}
    for replicas in workloads:
        if shared := replicas.finding.cause.shared:
            by_cause.setdefault(shared, []).append(replicas)
    causes = [cause for cause in by_cause if len(by_cause[cause]) >= _MIN_GROUP_SIZE]
    causes.sort(key=lambda cause: (not cause.is_complete, -len(by_cause[cause])))
    grouped = {cause: by_cause[cause] for cause in causes}
    return _Outline(grouped, [replicas for replicas in workloads if replicas.finding.cause.shared not in grouped])


def _merge_replicas(result: WhyResult) -> list[_Replicas]:
    """Merges the pods that would read the same, and puts those that are stuck first."""
    alike: dict[Hashable, list[PodResult]] = {}
    for pod in sorted(result.pods, key=lambda pod: not pod.finding.is_stuck):
        finding = pod.finding
        workload = finding.workload_key if finding.owner else (finding.namespace, finding.product or finding.name)
        key = [workload, finding.verdict, finding.cause.key, finding.is_stuck]
        if result.lists_all_fixes:
            # Each Job of a CronJob has fixes of its own.
            key += [proposal.fix.id for proposal in pod.proposals]
        alike.setdefault(tuple(key), []).append(pod)
    return [_Replicas(pods[0].finding, pods[0].proposals, len(pods)) for pods in alike.values()]


def _build_case_list(result: WhyResult, outline: _Outline) -> CaseList:
    return CaseList(
        cases=[_build_case(result, replicas) for replicas in outline.ungrouped],
        when_long="keep" if result.lists_all_fixes else "abridge",
        groups=[_build_group(result, cause, workloads) for cause, workloads in outline.grouped.items()],
        abridged_hint="For one pod's nodes and numbers, add its name to the command.",
    )


def _build_group(result: WhyResult, cause: SharedCause, workloads: Sequence[_Replicas]) -> CaseGroup:
    first = workloads[0].finding
    shared_notes = [note for note in first.notes if all(note in replicas.finding.notes for replicas in workloads)]
    return CaseGroup(
        summary=f"{len(workloads)} workloads are held up by one cause. {cause.sentence}",
        advice=findings.build_advice(shared_notes),
        cases=[_build_case(result, replicas, shared_notes) for replicas in workloads],
        noun="workload",
        is_summary_complete=cause.is_complete,
        nodes=findings.build_node_map(first),
    )


def _build_case(result: WhyResult, replicas: _Replicas, told_notes: Sequence[Note] = ()) -> Case:
    build_blocks = partial(_build_case_blocks, result, replicas, told_notes)
    other_pod_count = replicas.pod_count - 1
    return replace(
        findings.build_finding_case(result.view.cluster, replicas.finding, build_blocks),
        others=f"and {format_count(other_pod_count, 'more pod')}" if other_pod_count else "",
        best_fix=fixes.build_best_fix_title(replicas.proposals),
    )


def _build_case_blocks(result: WhyResult, replicas: _Replicas, told_notes: Sequence[Note]) -> list[Block]:
    finding = replicas.finding
    return [
        *findings.build_evidence(finding),
        findings.build_advice(note for note in finding.notes if note not in told_notes),
        *_build_fix_blocks(result, replicas.proposals),
        findings.quote_recorded_message(finding),
    ]


def _build_fix_blocks(result: WhyResult, proposals: "Sequence[Proposal]") -> list[Block]:
    if not proposals:
        return []
    best = proposals[0]
    command = fixes.format_fix_command(best, result.view.origin)
    if not result.lists_all_fixes:
        fix_list = FixList([fixes.build_fix_details(best)], next_step=Paragraph("For all options:", command))
        if sum(map(len, best.fix.delivery.commands)) > _MAX_COMMAND_LENGTH:
            fix_list = replace(fix_list, next_step_if_abridged=Paragraph("For its commands, and all options:", command))
        return [fix_list]

    fix_list = FixList(list(map(fixes.build_fix_details, proposals)), is_choice=True)
    if not result.supports_apply:
        return [replace(fix_list, next_step=Paragraph("To apply a fix:", command))]
    return [
        replace(fix_list, next_step=Paragraph("To make one of these changes, add: --pick ID --apply")),
        Background([CodeBlock(command, lead_in="The command to add that to:")]),
    ]


def _choose_tone(result: WhyResult) -> Tone:
    if any(pod.finding.is_stuck for pod in result.pods):
        return "bad"
    return "doubtful" if result.has_problems else "good"


def _build_overview(outline: _Outline, case_list: CaseList) -> Overview:
    build_table = partial(_count_workloads_by_cause, outline)
    if case_list.groups:
        return Overview(case_list.groups[0].summary, case_list.groups[0], build_table=build_table)
    if len(case_list.cases) == 1:
        return Overview(case_list.cases[0].summary, case_list.cases[0])
    stuck_count = sum(replicas.finding.is_stuck for replicas in outline.ungrouped)
    if not stuck_count:
        return Overview("Nothing is stuck: these pods have only just been created.", build_table=build_table)
    verb = "is" if stuck_count == 1 else "are"
    return Overview(f"{format_count(stuck_count, 'workload')} {verb} not running.", build_table=build_table)


def _count_workloads_by_cause(outline: _Outline) -> Table | None:
    """Returns a table only if one long list of cases could hide another cause."""
    total = len(outline.ungrouped) + sum(map(len, outline.grouped.values()))
    if total <= _MAX_CASES_WITHOUT_TABLE:
        return None
    rows = [(cause.sentence, str(len(workloads))) for cause, workloads in outline.grouped.items()]
    obstacles = Counter(_name_nearest_obstacle(replicas.finding) for replicas in outline.ungrouped)
    rows += [(f"Various; nearest obstacle: {obstacle}", str(count)) for obstacle, count in obstacles.most_common()]
    return Table(f"All {total} workloads", ("Cause", "Workloads"), rows) if len(rows) > 1 else None


def _name_nearest_obstacle(finding: Finding) -> str:
    nodes = findings.build_node_map(finding)
    if nodes is None or finding.blockers:
        return finding.verdict
    return nodes.kind_labels[nodes.find_closest_kind()].lower()


def _describe_all_clear(result: WhyResult) -> Paragraph:
    if result.status:
        return findings.note_to_paragraph(result.status)
    if result.incomplete_reason:
        return Paragraph(f"None of the pods that were read is stuck, but others may be: {result.incomplete_reason}.")
    namespace = result.target.namespace
    scope = f"in namespace {namespace}" if namespace else "in any namespace"
    if result.target.selector:
        scope += " among the pods that match the selector"
    text = f"Nothing is stuck {scope}."
    if namespace and (others := _list_namespaces_with_pending_pods(result, besides=namespace)):
        text += f" Pending pods are in {format_list(others, 3)}: use -n or -A."
    return Paragraph(text)


def _list_namespaces_with_pending_pods(result: WhyResult, besides: str) -> list[str]:
    pending = (pod for pod in result.view.cluster.pods if pod.status.phase == "Pending" and not pod.is_terminating)
    return sorted({pod.namespace for pod in pending} - {besides})
