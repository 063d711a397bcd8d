"""The result of `coverage`."""

from collections.abc import Sequence
from typing import NamedTuple

from unpend.agents.coverage import Coverage
from unpend.diagnosis.targets import QueryTarget
from unpend.fixes.proposal import Proposal
from unpend.text.notes import Note
from unpend.view import ClusterView


class AgentResult(NamedTuple):
    """The nodes that one agent covers and misses, with the fixes for its gaps."""

    coverage: Coverage
    proposals: Sequence[Proposal]
    notes: Sequence[Note]

    @property
    def has_gaps(self) -> bool:
        return bool(self.coverage.blocked or self.coverage.unknown)


class CoverageResult(NamedTuple):
    """Every per-node agent that was asked about."""

    view: ClusterView
    target: QueryTarget
    agents: Sequence[AgentResult]
    warnings: Sequence[str]
    # Why some agents may be missing.
    incomplete_reason: str | None

    @property
    def has_problems(self) -> bool:
        return bool(self.incomplete_reason) or any(agent.has_gaps for agent in self.agents)

    @property
    def incomplete_warning(self) -> str:
        """Empty if no agent can be missing."""
        return f"Agents may be missing, because {self.incomplete_reason}." if self.incomplete_reason else ""
