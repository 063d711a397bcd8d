"""The page of `coverage`: a grid of agents against node pools, and then each agent that has gaps or advice."""

import re
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from unpend.agents.coverage import Coverage
from unpend.agents.descriptions import summarize_coverage
from unpend.catalog.node_labels import guess_pool_name
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, to_node_set
from unpend.report.pages import fixes
from unpend.report.pages.elements import Background, Badge, Block, Case, CaseList, Grid, Page, Paragraph, Tone
from unpend.report.pages.findings import build_advice
from unpend.report.pages.node_map import PartitionMap
from unpend.report.pages.origin import describe_origin
from unpend.report.results.coverage import AgentResult, CoverageResult
from unpend.text.english import format_count, join_sentences

_GRID_LEGEND = ("2/5: it covers 2 of 5 nodes", "-: left out on purpose", "?: unknown")
# With more agents that have gaps than this, all their fixes together are long.
_MAX_AGENTS_WITH_ALL_FIXES = 3


def build_page(result: CoverageResult) -> Page:
    gap_count = sum(agent.has_gaps for agent in result.agents)
    headline = join_sentences(_summarize_agents(result, gap_count), result.incomplete_warning)
    cases = [_build_case(result, agent, gap_count) for agent in result.agents if agent.has_gaps or agent.notes]
    return Page(
        command="coverage",
        tone=_choose_tone(result),
        headline=Paragraph(headline, emphasis="strong"),
        blocks=[_build_grid(result.view.cluster, result.agents), CaseList(cases, when_long="keep")],
        origin=describe_origin(result.view, result.target.namespace),
        warnings=result.warnings,
    )


def _choose_tone(result: CoverageResult) -> Tone:
    if any(agent.coverage.blocked for agent in result.agents):
        return "bad"
    return "doubtful" if result.has_problems else "good"


def _summarize_agents(result: CoverageResult, gap_count: int) -> str:
    if not result.agents and result.incomplete_reason:
        return "No DaemonSet or known agent was seen."
    if not result.agents:
        namespace = result.target.namespace
        scope = f"in namespace {namespace}. Try -A" if namespace else "in any namespace"
        return f"There is no DaemonSet or known agent {scope}."
    agents = format_count(len(result.agents), "agent")
    if not gap_count:
        return f"No gaps: {agents} checked."
    if not any(agent.coverage.blocked for agent in result.agents):
        return f"{gap_count} of {agents} may have gaps."
    return f"{gap_count} of {agents} {'has' if gap_count == 1 else 'have'} gaps."


def _build_grid(cluster: Cluster, agents: Sequence[AgentResult]) -> Grid:
    pools = _group_nodes_by_pool(cluster)
    return Grid(
        title="Agents by node pool",
        row_heading="Agent",
        columns=[(name, nodes.bit_count()) for name, nodes in pools.items()],
        rows=[
            (_format_name(agent), [_mark_pool(agent.coverage, nodes) for nodes in pools.values()]) for agent in agents
        ],
        legend=_GRID_LEGEND,
    )


def _group_nodes_by_pool(cluster: Cluster) -> dict[str, NodeSet]:
    """Puts the pools in the order in which a person counts: pool-2 before pool-10."""
    positions: dict[str, list[int]] = {}
    for position, node in enumerate(cluster.nodes):
        positions.setdefault(guess_pool_name(node), []).append(position)
    names = sorted(positions, key=lambda name: re.sub("[0-9]+", lambda number: number[0].zfill(9), name))
    return {name: to_node_set(positions[name]) for name in names}


def _mark_pool(coverage: Coverage, nodes: NodeSet) -> Badge:
    """Gives the pool the mark of its worst node."""
    if nodes & coverage.blocked:
        return Badge(f"{(nodes & coverage.covered).bit_count()}/{(nodes & coverage.target_nodes).bit_count()}", "bad")
    if nodes & coverage.unknown:
        return Badge("?", "doubtful")
    if nodes & coverage.covered:
        return Badge("ok", "good")
    return Badge("-", "quiet")


def _format_name(agent: AgentResult) -> str:
    return f"{agent.coverage.agent.namespace}/{agent.coverage.agent.name}"


def _build_case(result: CoverageResult, agent: AgentResult, gap_count: int) -> Case:
    kind = agent.coverage.agent.kind
    return Case(
        name=_format_name(agent),
        tone="bad" if agent.coverage.blocked else "",
        verdict=_build_verdict(agent.coverage),
        summary=summarize_coverage(agent.coverage),
        build_blocks=partial(_build_case_blocks, result, agent, gap_count),
        best_fix=fixes.build_best_fix_title(agent.proposals),
        kind=kind if kind == "DaemonSet" else f"{kind}s of an operator",
    )


def _build_verdict(coverage: Coverage) -> Badge:
    if coverage.blocked:
        return Badge("has gaps", "bad")
    if coverage.unknown:
        return Badge("unknown", "doubtful")
    return Badge("no gaps", "good")


def _build_case_blocks(result: CoverageResult, agent: AgentResult, gap_count: int) -> list[Block]:
    blocks: list[Block] = []
    if agent.coverage.cluster.nodes:
        nodes = PartitionMap(agent.coverage.partition)
        blocks.append(nodes if agent.has_gaps else Background([nodes]))
    blocks.append(build_advice(agent.notes))
    if agent.proposals:
        command = fixes.format_fix_command(agent.proposals[0], result.view.origin)
        next_step = Paragraph("To make it, or to have it in your own files:", command)
        fix_list = fixes.build_fix_list(agent.proposals, is_choice=True, next_step=next_step)
        if gap_count > _MAX_AGENTS_WITH_ALL_FIXES:
            fix_list = replace(fix_list, next_step_if_abridged=next_step)
        blocks.append(fix_list)
    return blocks
