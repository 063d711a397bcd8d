"""The answer of `why` and `fix`, before it is given a form."""

from typing import TYPE_CHECKING, NamedTuple

from unpend.diagnosis.targets import QueryTarget
from unpend.model.objects.pods import Pod
from unpend.report.contract import PodsDocument
from unpend.report.documents import build_common_fields
from unpend.report.legacy.shown import Shown as Finding
from unpend.view import ClusterView

if TYPE_CHECKING:
    from unpend.fixes.proposal import Proposal
    from unpend.sources.api.client import ApiClient


class WhyResult(NamedTuple):
    view: ClusterView
    target: QueryTarget
    findings: list[Finding]
    warnings: list[str]
    # Agents' gaps that no pod shows. The JSON has them among its warnings.
    agent_gap_notes: list[str]
    all_clear_message: str | None
    # The findings of one workload share one list.
    proposals: "dict[Finding, list[Proposal]]"
    # The connection that the report was read through, if any.
    api: "ApiClient | None"
    # What a further command needs in order to read the same cluster in the same way.
    source_flags: list[str]
    # Whether the command takes --pick and --apply.
    supports_apply: bool = True

    @property
    def has_problems(self) -> bool:
        return any(finding.stuck for finding in self.findings) or bool(self.incomplete_reason)

    @property
    def incomplete_reason(self) -> str | None:
        """Why some of the pods that were asked about may be missing. A named one that was found is not."""
        return None if self.target.name else self.view.cluster.why_unread(Pod, self.target.namespace)

    def to_document(self) -> PodsDocument:
        common = build_common_fields(self.view, self.target.namespace, [*self.warnings, *self.agent_gap_notes])
        return PodsDocument(**common, pods=[finding.entry for finding in self.findings])

    def render_text(self, width: int) -> str:
        from unpend.report.legacy import why_text

        return why_text.render_why_text(self, width)
