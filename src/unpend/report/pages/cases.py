"""Findings, agents and workloads as the cases of a page."""

from collections.abc import Sequence

from unpend.diagnosis.findings import Finding
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.unscheduled import node_group
from unpend.diagnosis.words import listing
from unpend.fixes.proposals import Proposal
from unpend.forecasts.forecast import WorkloadEntry
from unpend.report import outline
from unpend.report.contract import to_yaml
from unpend.report.coverage import AgentReport
from unpend.report.fix_text import fix_command, fix_notes
from unpend.report.forecasts import Section
from unpend.report.pages.nodes import NodeMap
from unpend.report.pages.parts import Case, Cell, Code, Remedy, Tone, table
from unpend.report.reports import Report

_OUTCOMES: dict[str, Tone] = {"no": "bad", "fits": "good"}
_DOUBTFUL = ("unknown", "provisioning", "preempts", "fits")


def of_replicas(report: Report, replicas: outline.Replicas) -> Case:
    found, thorough = replicas[0], report.setting.thorough
    proposals = report.proposals.get(found, [])
    case = of_finding(report.setting, found)
    return case._replace(
        name=case.name + outline.more_pods(replicas),
        remedies=[_remedy(one) for one in proposals[: None if thorough else 1]],
        next_step=_next_step(
            "To apply one, run this with --pick ID --apply:" if thorough else "For all options:",
            proposals,
            report.setting,
            report.source_flags,
        ),
    )


def of_finding(setting: Setting, found: Finding) -> Case:
    entry, division = found.entry, found.division
    tone: Tone = "good" if not found.stuck else "doubtful" if entry.verdict in _DOUBTFUL else "bad"
    evictions = [(one.node, listing(one.victims)) for one in entry.preemption]
    return Case(
        name=f"{entry.namespace}/{entry.name}",
        facts=outline.facts(setting.cluster, found),
        verdict=Cell(entry.verdict, tone),
        summary=entry.summary,
        nodes=NodeMap(division, entry.node_groups, entry.blockers) if division and division.cluster.nodes else None,
        tables=[table("Preemption", ("Node", "Would evict"), evictions)] if len(evictions) > 1 else [],
        lists=[("Also", outline.further_blockers(entry))],
        advice=entry.advice,
        recorded_message=entry.recorded_message,
    )


def of_agent(agent: AgentReport, setting: Setting, source_flags: list[str]) -> Case:
    entry, coverage = agent.entry, agent.coverage
    worded = [node_group(setting, group, []) for group in coverage.groups]
    gap = Cell("has gaps", "bad") if coverage.blocked else Cell("unknown", "doubtful")
    return Case(
        name=f"{entry.namespace}/{entry.name}",
        facts=[agent.kind],
        verdict=gap if agent.gapped else Cell("no gaps", "good"),
        summary=entry.summary,
        nodes=NodeMap(coverage.division, worded, []) if coverage.cluster.nodes else None,
        advice=entry.advice,
        remedies=[_remedy(one) for one in agent.proposals],
        next_step=_next_step("To make it, or to have it in your own files:", agent.proposals, setting, source_flags),
    )


def of_workload(section: Section, setting: Setting) -> Case:
    entry, findings, proposals = section
    case = Case(
        name=f"{entry.namespace}/{entry.name}",
        facts=list(filter(None, [entry.kind, f"{entry.placed} of {entry.wanted} placed", place(entry)])),
        verdict=outcome(entry),
        summary=entry.summary,
        remedies=[_remedy(one) for one in proposals[:1]],
    )
    if not findings or entry.outcome not in ("no", "unknown"):
        return case
    evidence = of_finding(setting, findings[0])
    return case._replace(nodes=evidence.nodes, tables=evidence.tables, lists=evidence.lists, advice=evidence.advice)


def place(entry: WorkloadEntry) -> str:
    return ":".join(str(part) for part in (entry.file, entry.line) if part)


def outcome(entry: WorkloadEntry) -> Cell:
    return Cell("does not fit" if entry.outcome == "no" else entry.outcome, _OUTCOMES.get(entry.outcome, "doubtful"))


def _next_step(lead: str, proposals: Sequence[Proposal], setting: Setting, source_flags: list[str]) -> Code | None:
    return Code(fix_command(proposals[0], setting, source_flags), lead=lead) if proposals else None


def _remedy(proposal: Proposal) -> Remedy:
    delivery, code = proposal.fix.delivery, []
    if delivery.diff:
        code.append(Code(delivery.diff, "diff"))
    elif delivery.values:
        code.append(Code(to_yaml(delivery.values).decode(), "yaml"))
    code += [Code(command) for command in delivery.commands]
    code += [Code(text, "text", heading) for heading, text in proposal.extras]
    return Remedy(proposal.fix, fix_notes(proposal.fix), proposal.where, code)
