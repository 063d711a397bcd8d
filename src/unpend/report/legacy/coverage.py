"""The report of `coverage`: agents against node pools, then each gap."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import click

from unpend.agents.coverage import Coverage
from unpend.diagnosis.targets import QueryTarget
from unpend.fixes.proposal import Proposal
from unpend.report.contract import AgentEntry, CoverageDocument
from unpend.report.documents import build_common_fields, build_node_group_entry
from unpend.report.legacy.fix_text import build_fix_command, format_proposal
from unpend.report.legacy.why_text import format_footer, format_node_table, join_blocks
from unpend.report.terminal import escape_unprintable, format_paragraph, style_bold, style_dim, wrap_text
from unpend.text.english import format_count
from unpend.view import ClusterView

GRID_LEGEND = "2/5: it covers 2 of 5 nodes   -: left out on purpose   ?: unknown"
_MOST_ROWS = 5
_COLOURS = {"blocked": "red", "unknown": "yellow", "covered": "green"}


class AgentResult(NamedTuple):
    entry: AgentEntry
    coverage: Coverage
    proposals: list[Proposal]

    @property
    def has_gaps(self) -> bool:
        return bool(self.coverage.blocked or self.coverage.unknown)

    @property
    def kind_label(self) -> str:
        return self.entry.kind if self.entry.kind == "DaemonSet" else f"{self.entry.kind}s of an operator"


class CoverageResult(NamedTuple):
    view: ClusterView
    target: QueryTarget
    agents: list[AgentResult]
    warnings: list[str]
    # Why some agents may be missing.
    incomplete_reason: str | None
    source_flags: list[str]

    @property
    def has_problems(self) -> bool:
        return bool(self.incomplete_reason) or any(one.has_gaps for one in self.agents)

    def to_document(self) -> CoverageDocument:
        missing = [f"Agents may be missing, because {self.incomplete_reason}."] if self.incomplete_reason else []
        common = build_common_fields(self.view, self.target.namespace, [*self.warnings, *missing])
        return CoverageDocument(**common, agents=[one.entry for one in self.agents])

    def render_text(self, width: int) -> str:
        gapped = [one for one in self.agents if one.has_gaps]
        blocks = [style_bold(wrap_text(self.headline, width)), *_grids([one.entry for one in self.agents], width)]
        blocks += [style_dim(wrap_text(GRID_LEGEND, width))] if self.agents else []
        for agent in self.agents:
            if agent in gapped or agent.entry.advice:
                blocks += self._details(agent, width, with_commands=len(gapped) <= 3)
        return join_blocks([*blocks, format_footer(self.view, self.target.namespace, width)])

    @property
    def headline(self) -> str:
        gapped = sum(one.has_gaps for one in self.agents)
        missing = f" Agents may be missing, because {self.incomplete_reason}." if self.incomplete_reason else ""
        if not self.agents:
            where = f"in namespace {self.target.namespace}. Try -A" if self.target.namespace else "in any namespace"
            return f"There is no DaemonSet or known agent {where}.{missing}"
        if not gapped:
            return f"No gaps: {format_count(len(self.agents), 'agent')} checked.{missing}"
        verb = "has gaps" if gapped == 1 else "have gaps"
        verb = verb if any(one.coverage.blocked for one in self.agents) else "may have gaps"
        return f"{gapped} of {format_count(len(self.agents), 'agent')} {verb}.{missing}"

    def _details(self, agent: AgentResult, width: int, *, with_commands: bool) -> Iterator[list[str]]:
        entry, view = agent.entry, self.view
        name = click.style(
            escape_unprintable(f"{entry.namespace}/{entry.name}"),
            fg="red" if agent.coverage.blocked else None,
            bold=True,
        )
        yield [f"{name}   {agent.kind_label}"]
        yield style_bold(wrap_text(entry.summary, width, "  "))
        if groups := [
            build_node_group_entry(view.cluster, group, [], view.most_nodes) for group in agent.coverage.gap_groups
        ]:
            yield format_node_table(groups, [], width, _MOST_ROWS if view.most_nodes else None)
        yield from (format_paragraph(advice, width, "  ") for advice in entry.advice)
        for proposal in agent.proposals[: None if with_commands else 1]:
            yield format_proposal(proposal, width, f" {proposal.fix.id}", brief=not with_commands)
        if agent.proposals:
            yield style_dim(
                [
                    "  To make it, or to have it in your own files:",
                    "    " + escape_unprintable(build_fix_command(agent.proposals[0], view, self.source_flags)),
                ]
            )


def _grids(agents: list[AgentEntry], width: int) -> Iterator[list[str]]:
    """Pools that do not fit the width go into a further grid."""
    if not agents:
        return
    names = [escape_unprintable(f"{one.namespace}/{one.name}") for one in agents]
    sizes = count_nodes_by_pool(agents[0])
    headings = {
        pool: f"{escape_unprintable(pool)[: width // 3]} ({size})".ljust(9) + "  " for pool, size in sizes.items()
    }
    longest = max(width // 2, width - sum(map(len, headings.values())))
    names = [name if len(name) <= longest else f"...{name[3 - longest :]}" for name in names]
    tallies = list(map(count_node_states, agents))
    first = max(map(len, ["AGENT", *names])) + 2
    pages: list[list[tuple[str, str]]] = [[]]
    for pool, heading in headings.items():
        if pages[-1] and first + sum(len(one) for _, one in pages[-1]) + len(heading) - 2 > width:
            pages.append([])
        pages[-1].append((pool, heading))
    for page in pages:
        rows = [
            name.ljust(first)
            + "".join(_cell(tally, pool, len(heading) * (pool != page[-1][0])) for pool, heading in page)
            for name, tally in zip(names, tallies, strict=True)
        ]
        yield [*style_dim([("AGENT".ljust(first) + "".join(heading for _, heading in page)).rstrip()]), *rows]


def _cell(tally: Counter[tuple[str, str]], pool: str, width: int) -> str:
    text, state = format_grid_cell(tally, pool)
    return click.style(text.ljust(width), fg=_COLOURS.get(state), bold=state == "blocked" or None)


def count_nodes_by_pool(agent: AgentEntry) -> dict[str, int]:
    """In the order in which a person counts: pool-2 before pool-10."""
    sizes = Counter(node.pool for node in agent.nodes)
    pools = sorted(sizes, key=lambda pool: re.sub("[0-9]+", lambda number: number[0].zfill(9), pool))
    return {pool: sizes[pool] for pool in pools}


def count_node_states(agent: AgentEntry) -> Counter[tuple[str, str]]:
    return Counter((node.pool, node.state) for node in agent.nodes)


def format_grid_cell(tally: Counter[tuple[str, str]], pool: str) -> tuple[str, str]:
    """Its text, and the worst state among the pool's nodes."""
    covered, blocked, unknown = (tally[pool, state] for state in ("covered", "blocked", "unknown"))
    if blocked:
        return f"{covered}/{covered + blocked + unknown}", "blocked"
    return ("?", "unknown") if unknown else ("ok", "covered") if covered else ("-", "excluded")
