"""The report of `coverage`: agents against node pools, then each gap."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import click

from unpend.agents.coverage import Coverage
from unpend.diagnosis.findings import AgentEntry
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.targets import Target
from unpend.diagnosis.unscheduled import node_group
from unpend.diagnosis.words import count
from unpend.fixes.proposals import Proposal
from unpend.report.contract import CoverageDocument, envelope
from unpend.report.fix_text import fix_command, proposal_lines
from unpend.report.terminal import faint, paragraph, plain, strong, wrap
from unpend.report.text import footer, joined, node_table

LEGEND = "2/5: it covers 2 of 5 nodes   -: left out on purpose   ?: unknown"
_MOST_ROWS = 5
_COLOURS = {"blocked": "red", "unknown": "yellow", "covered": "green"}


class AgentReport(NamedTuple):
    entry: AgentEntry
    coverage: Coverage
    proposals: list[Proposal]

    @property
    def gapped(self) -> bool:
        return bool(self.coverage.blocked or self.coverage.unknown)

    @property
    def kind(self) -> str:
        return self.entry.kind if self.entry.kind == "DaemonSet" else f"{self.entry.kind}s of an operator"


class CoverageReport(NamedTuple):
    setting: Setting
    target: Target
    agents: list[AgentReport]
    warnings: list[str]
    # Why some agents may be missing.
    unseen: str | None
    source_flags: list[str]

    @property
    def stuck(self) -> bool:
        return bool(self.unseen) or any(one.gapped for one in self.agents)

    def document(self) -> CoverageDocument:
        missing = [f"Agents may be missing, because {self.unseen}."] if self.unseen else []
        common = envelope(self.setting, self.target.namespace, [*self.warnings, *missing])
        return CoverageDocument(**common, agents=[one.entry for one in self.agents])

    def text(self, width: int) -> str:
        gapped = [one for one in self.agents if one.gapped]
        blocks = [strong(wrap(self.headline, width)), *_grids([one.entry for one in self.agents], width)]
        blocks += [faint(wrap(LEGEND, width))] if self.agents else []
        for agent in self.agents:
            if agent in gapped or agent.entry.advice:
                blocks += self._details(agent, width, with_commands=len(gapped) <= 3)
        return joined([*blocks, footer(self.setting, self.target.namespace, width)])

    @property
    def headline(self) -> str:
        gapped = sum(one.gapped for one in self.agents)
        missing = f" Agents may be missing, because {self.unseen}." if self.unseen else ""
        if not self.agents:
            where = f"in namespace {self.target.namespace}. Try -A" if self.target.namespace else "in any namespace"
            return f"There is no DaemonSet or known agent {where}.{missing}"
        if not gapped:
            return f"No gaps: {count(len(self.agents), 'agent')} checked.{missing}"
        verb = "has gaps" if gapped == 1 else "have gaps"
        verb = verb if any(one.coverage.blocked for one in self.agents) else "may have gaps"
        return f"{gapped} of {count(len(self.agents), 'agent')} {verb}.{missing}"

    def _details(self, agent: AgentReport, width: int, *, with_commands: bool) -> Iterator[list[str]]:
        entry, setting = agent.entry, self.setting
        name = click.style(
            plain(f"{entry.namespace}/{entry.name}"), fg="red" if agent.coverage.blocked else None, bold=True
        )
        yield [f"{name}   {agent.kind}"]
        yield strong(wrap(entry.summary, width, "  "))
        if groups := [node_group(setting, group, []) for group in agent.coverage.groups]:
            yield node_table(groups, [], width, _MOST_ROWS if setting.most_nodes else None)
        yield from (paragraph(advice, width, "  ") for advice in entry.advice)
        for proposal in agent.proposals[: None if with_commands else 1]:
            yield proposal_lines(proposal, width, f" {proposal.fix.id}", brief=not with_commands)
        if agent.proposals:
            yield faint(
                [
                    "  To make it, or to have it in your own files:",
                    "    " + plain(fix_command(agent.proposals[0], setting, self.source_flags)),
                ]
            )


def _grids(agents: list[AgentEntry], width: int) -> Iterator[list[str]]:
    """Pools that do not fit the width go into a further grid."""
    if not agents:
        return
    names = [plain(f"{one.namespace}/{one.name}") for one in agents]
    sizes = pool_sizes(agents[0])
    headings = {pool: f"{plain(pool)[: width // 3]} ({size})".ljust(9) + "  " for pool, size in sizes.items()}
    longest = max(width // 2, width - sum(map(len, headings.values())))
    names = [name if len(name) <= longest else f"...{name[3 - longest :]}" for name in names]
    tallies = list(map(tally_of, agents))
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
        yield [*faint([("AGENT".ljust(first) + "".join(heading for _, heading in page)).rstrip()]), *rows]


def _cell(tally: Counter[tuple[str, str]], pool: str, width: int) -> str:
    text, state = grid_cell(tally, pool)
    return click.style(text.ljust(width), fg=_COLOURS.get(state), bold=state == "blocked" or None)


def pool_sizes(agent: AgentEntry) -> dict[str, int]:
    """In the order in which a person counts: pool-2 before pool-10."""
    sizes = Counter(node.pool for node in agent.nodes)
    pools = sorted(sizes, key=lambda pool: re.sub("[0-9]+", lambda number: number[0].zfill(9), pool))
    return {pool: sizes[pool] for pool in pools}


def tally_of(agent: AgentEntry) -> Counter[tuple[str, str]]:
    return Counter((node.pool, node.state) for node in agent.nodes)


def grid_cell(tally: Counter[tuple[str, str]], pool: str) -> tuple[str, str]:
    """Its text, and the worst state among the pool's nodes."""
    covered, blocked, unknown = (tally[pool, state] for state in ("covered", "blocked", "unknown"))
    if blocked:
        return f"{covered}/{covered + blocked + unknown}", "blocked"
    return ("?", "unknown") if unknown else ("ok", "covered") if covered else ("-", "excluded")
