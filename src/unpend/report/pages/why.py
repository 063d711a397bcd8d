"""The page of `why` and `fix`: for each workload the cause first, then the evidence, then what to do.

`outline.py` decides what is told together, and in which order.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from unpend.diagnosis.findings import Finding
from unpend.model.objects.pods import Pod
from unpend.report.pages import findings, fixes
from unpend.report.pages.elements import (
    Background,
    Block,
    Case,
    CaseGroup,
    CaseList,
    CodeBlock,
    Overview,
    Page,
    Paragraph,
    Tone,
)
from unpend.report.pages.origin import describe_origin
from unpend.report.pages.outline import CauseGroup, Outline, Replicas, build_outline, summarize_root_causes
from unpend.report.results.why import WhyResult
from unpend.text.english import format_count, format_list, join_sentences
from unpend.text.notes import Note

if TYPE_CHECKING:
    from unpend.fixes.proposal import Proposal

# Commands with more characters than this make the best fix a long one.
_MAX_COMMAND_LENGTH = 400


def build_page(result: WhyResult) -> Page:
    outline = build_outline(result)
    case_list = _build_case_list(result, outline)
    if len(result.pods) > 1 and not result.lists_all_fixes:
        from unpend.report.pages.overview import build_case_overview

        case_list = replace(case_list, overview=build_case_overview(result.view, outline))
    return Page(
        command="fix" if result.lists_all_fixes else "why",
        tone=_choose_tone(result),
        headline=_build_headline(outline, case_list) if result.pods else _describe_all_clear(result),
        blocks=[case_list, *_note_omissions(result), *map(findings.note_to_paragraph, result.agent_gap_notes)],
        origin=describe_origin(result.view, result.target.namespace),
        warnings=result.warnings,
    )


def build_cases(result: WhyResult) -> CaseList:
    """Builds the cases alone, for another command's page."""
    return _build_case_list(result, build_outline(result))


def _build_case_list(result: WhyResult, outline: Outline) -> CaseList:
    return CaseList(
        cases=[_build_case(result, replicas) for replicas in outline.ungrouped],
        when_long="keep" if result.lists_all_fixes else "abridge",
        groups=[_build_group(result, group) for group in outline.groups],
        abridged_hint="For the whole story of one pod, add its name to the command.",
    )


def _build_group(result: WhyResult, group: CauseGroup) -> CaseGroup:
    first = group.workloads[0].finding
    shared_notes = [note for note in first.notes if all(note in replicas.finding.notes for replicas in group.workloads)]
    root_notes = group.root.finding.notes if group.root else ()
    return CaseGroup(
        summary=group.summary,
        advice=findings.build_advice(note for note in shared_notes if note not in root_notes),
        cases=[_build_case(result, replicas, shared_notes) for replicas in group.workloads],
        noun="workload",
        is_summary_complete=group.is_complete,
        nodes=findings.build_node_map(first),
        root=_build_case(result, group.root) if group.root else None,
    )


def _build_case(result: WhyResult, replicas: Replicas, group_notes: Sequence[Note] | None = None) -> Case:
    """`group_notes` is set for a case in a group, which has told those notes and the root cause already."""
    finding = replicas.finding
    if finding.root_cause and group_notes is None:
        summary = summarize_root_causes([replicas])
        build_blocks = partial(_build_victim_blocks, result, replicas)
    else:
        summary = finding.cause.summary
        build_blocks = partial(_build_case_blocks, result, replicas, group_notes or ())
    # The pods of a cluster that is only defined were never run.
    ready = None if result.view.origin.kind == "definitions" else replicas.ready
    other_pod_count = len(replicas.pods) - 1
    return replace(
        findings.build_finding_case(result.view.cluster, finding, build_blocks, ready),
        summary=summary,
        others=f"and {format_count(other_pod_count, 'more pod')}" if other_pod_count else "",
        best_fix=fixes.build_best_fix_title(replicas.proposals),
    )


def _build_victim_blocks(result: WhyResult, replicas: Replicas) -> list[Block]:
    """First the diagnosis of the root cause, which is what has to be repaired, and then the victim's own."""
    finding = replicas.finding
    root = finding.root_cause.finding if finding.root_cause else None
    if root is None:
        own_summary = [] if _has_only_its_node_against_it(finding) else [Paragraph(finding.cause.summary)]
        return [*own_summary, *_build_case_blocks(result, replicas, ())]
    return [
        *findings.build_root_cause_blocks(root),
        Paragraph(finding.summary_under_name),
        *_build_case_blocks(result, replicas, root.notes),
    ]


def _has_only_its_node_against_it(finding: Finding) -> bool:
    """Whether the sentence about the root cause has told all that keeps the pod off the only node."""
    if not (finding.root_cause and finding.root_cause.ref.kind == "Node" and finding.nodes):
        return False
    blocker_counts = [len(group.blockers) for group in finding.nodes.groups]
    return len(finding.nodes.cluster.nodes) == 1 and blocker_counts == [1] and not finding.further_blockers


def _build_case_blocks(result: WhyResult, replicas: Replicas, told_notes: Sequence[Note]) -> list[Block]:
    finding = replicas.finding
    return [
        *findings.describe_revision_change(finding),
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
        fix_list = fixes.build_fix_list(proposals, next_step=Paragraph("For all options:", command))
        if sum(map(len, best.fix.delivery.commands)) > _MAX_COMMAND_LENGTH:
            fix_list = replace(fix_list, next_step_if_abridged=Paragraph("For its commands, and all options:", command))
        return [fix_list]

    fix_list = fixes.build_fix_list(proposals, is_choice=True)
    if result.is_applying:
        return [fix_list]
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


def _build_headline(outline: Outline, case_list: CaseList) -> Overview:
    if case_list.overview:
        return Overview(case_list.overview.headline, table=case_list.overview.to_table())
    if case_list.groups:
        return Overview(case_list.groups[0].summary, case_list.groups[0])
    if len(case_list.cases) == 1:
        return Overview(case_list.cases[0].summary, case_list.cases[0])
    stuck_count = outline.count_stuck_workloads()
    if not stuck_count:
        return Overview("Nothing is stuck so far: these pods are too young to judge.")
    verb = "is" if stuck_count == 1 else "are"
    return Overview(f"{format_count(stuck_count, 'workload')} {verb} not running.")


def _note_omissions(result: WhyResult) -> list[Paragraph]:
    """What the findings do not cover."""
    is_told_by_headline = not (result.pods or result.status or result.left_out_count)
    sentences = ["" if is_told_by_headline else result.incomplete_warning, result.evidence_warning]
    if result.left_out_count:
        sentences.append(f"--verdict leaves out {format_count(result.left_out_count, 'finding')} with another verdict.")
    return [Paragraph(sentence) for sentence in sentences if sentence]


def _describe_all_clear(result: WhyResult) -> Paragraph:
    if result.status:
        return findings.note_to_paragraph(result.status)
    if result.left_out_count:
        return Paragraph(f"No finding has the verdict {format_list(result.verdicts, last='or')}.")
    if result.incomplete_reason:
        opening = (
            "None of the pods that were read is stuck, but"
            if result.view.cluster.pods
            else "Something may be stuck, as"
        )
        return Paragraph(f"{opening} not all was seen: {result.incomplete_reason}.")
    namespace = result.target.namespace
    scope = f"in namespace {namespace}" if namespace else "in any namespace"
    if result.target.selector:
        scope += " among the pods that match the selector"
    if why_no_pods := result.view.cluster.why_unread_or_omitted(Pod, namespace):
        return Paragraph(f"Nothing is stuck {scope}, going by the workloads' statuses: {why_no_pods}.")
    text = join_sentences(f"Nothing is stuck {scope}.", _describe_starting_pods(result))
    if namespace and (others := _list_namespaces_with_unready_pods(result, besides=namespace)):
        text += f" Pods that are not ready are in {format_list(others, 3)}: use -n or -A."
    return Paragraph(text)


def _describe_starting_pods(result: WhyResult) -> str:
    """The pods that have a node and are too young to judge."""
    cluster = result.view.cluster
    pending = (pod for pod in cluster.pods if pod.status.phase == "Pending" and not pod.is_terminating)
    pods = [pod for pod in pending if pod.spec.node_name and result.target.includes(cluster, pod)]
    if not pods:
        return ""
    from unpend.diagnosis.well_targets import describe_pod

    state = describe_pod(result.view, min(pods, key=lambda pod: pod.full_name)).text
    return join_sentences(f"{len(pods)} pods are too young to judge." if len(pods) > 1 else "", state)


def _list_namespaces_with_unready_pods(result: WhyResult, besides: str) -> list[str]:
    unready = (pod for pod in result.view.cluster.pods if pod.is_active and not pod.is_ready)
    return sorted({pod.namespace for pod in unready} - {besides})
