"""Findings, agents and workloads as the cases of a page."""

from collections.abc import Sequence

from unpend.fixes.proposal import Proposal
from unpend.report.contract import WorkloadEntry
from unpend.report.documents import build_node_group_entry
from unpend.report.encoding import to_yaml
from unpend.report.legacy import why_outline
from unpend.report.legacy.coverage import AgentResult
from unpend.report.legacy.fix_text import build_fix_command, list_fix_notes
from unpend.report.legacy.forecasts import WorkloadResult
from unpend.report.legacy.shown import Shown as Finding
from unpend.report.legacy.why import WhyResult
from unpend.report.pages.elements import CodeBlock, FixBlock, PageCase, TableCell, Tone, build_table
from unpend.report.pages.node_map import NodeMap
from unpend.text.english import format_list
from unpend.view import ClusterView

_OUTCOMES: dict[str, Tone] = {"no": "bad", "fits": "good"}
_DOUBTFUL = ("unknown", "provisioning", "preempts", "fits")


def build_replicas_case(report: WhyResult, replicas: why_outline.ReplicaFindings) -> PageCase:
    found, thorough = replicas[0], report.view.thorough
    proposals = report.proposals.get(found, [])
    case = build_finding_case(report.view, found)
    return case._replace(
        name=case.name + why_outline.describe_more_pods(replicas),
        fixes=[_remedy(one) for one in proposals[: None if thorough else 1]],
        next_step=_next_step(
            "To apply one, run this with --pick ID --apply:" if thorough else "For all options:",
            proposals,
            report.view,
            report.source_flags,
        ),
    )


def build_finding_case(view: ClusterView, found: Finding) -> PageCase:
    entry, division = found.entry, found.division
    tone: Tone = "good" if not found.stuck else "doubtful" if entry.verdict in _DOUBTFUL else "bad"
    evictions = [(one.node, format_list(one.victims)) for one in entry.preemption]
    return PageCase(
        name=f"{entry.namespace}/{entry.name}",
        facts=why_outline.describe_state_and_owner(view.cluster, found),
        verdict=TableCell(entry.verdict, tone),
        summary=entry.summary,
        nodes=NodeMap(division, entry.node_groups, entry.blockers) if division and division.cluster.nodes else None,
        tables=[build_table("Preemption", ("Node", "Would evict"), evictions)] if len(evictions) > 1 else [],
        lists=[("Also", why_outline.list_further_blockers(entry))],
        advice=entry.advice,
        recorded_message=entry.recorded_message,
    )


def build_agent_case(agent: AgentResult, view: ClusterView, source_flags: list[str]) -> PageCase:
    entry, coverage = agent.entry, agent.coverage
    worded = [build_node_group_entry(view.cluster, group, [], view.most_nodes) for group in coverage.gap_groups]
    gap = TableCell("has gaps", "bad") if coverage.blocked else TableCell("unknown", "doubtful")
    return PageCase(
        name=f"{entry.namespace}/{entry.name}",
        facts=[agent.kind_label],
        verdict=gap if agent.has_gaps else TableCell("no gaps", "good"),
        summary=entry.summary,
        nodes=NodeMap(coverage.partition, worded, []) if coverage.cluster.nodes else None,
        advice=entry.advice,
        fixes=[_remedy(one) for one in agent.proposals],
        next_step=_next_step("To make it, or to have it in your own files:", agent.proposals, view, source_flags),
    )


def build_workload_case(section: WorkloadResult, view: ClusterView) -> PageCase:
    entry, findings, proposals = section
    case = PageCase(
        name=f"{entry.namespace}/{entry.name}",
        facts=list(filter(None, [entry.kind, f"{entry.placed} of {entry.wanted} placed", format_file_location(entry)])),
        verdict=build_outcome_cell(entry),
        summary=entry.summary,
        fixes=[_remedy(one) for one in proposals[:1]],
    )
    if not findings or entry.outcome not in ("no", "unknown"):
        return case
    evidence = build_finding_case(view, findings[0])
    return case._replace(nodes=evidence.nodes, tables=evidence.tables, lists=evidence.lists, advice=evidence.advice)


def format_file_location(entry: WorkloadEntry) -> str:
    return ":".join(str(part) for part in (entry.file, entry.line) if part)


def build_outcome_cell(entry: WorkloadEntry) -> TableCell:
    return TableCell(
        "does not fit" if entry.outcome == "no" else entry.outcome, _OUTCOMES.get(entry.outcome, "doubtful")
    )


def _next_step(
    lead: str, proposals: Sequence[Proposal], view: ClusterView, source_flags: list[str]
) -> CodeBlock | None:
    return CodeBlock(build_fix_command(proposals[0], view, source_flags), lead=lead) if proposals else None


def _remedy(proposal: Proposal) -> FixBlock:
    delivery, code = proposal.fix.delivery, []
    if delivery.diff:
        code.append(CodeBlock(delivery.diff, "diff"))
    elif delivery.values:
        code.append(CodeBlock(to_yaml(delivery.values).decode(), "yaml"))
    code += [CodeBlock(command) for command in delivery.commands]
    code += [CodeBlock(text, "text", heading) for heading, text in proposal.extra_blocks]
    return FixBlock(proposal.fix, list_fix_notes(proposal.fix), proposal.lead_in, code)
