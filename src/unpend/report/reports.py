"""The answer of `why` and `fix`, before it is given a form."""

from typing import TYPE_CHECKING, NamedTuple

from unpend.diagnosis.findings import Finding
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.targets import Target
from unpend.model.pods import Pod
from unpend.report.contract import PodsDocument, envelope

if TYPE_CHECKING:
    from unpend.fixes.proposals import Proposal
    from unpend.sources.api import Api


class Report(NamedTuple):
    setting: Setting
    target: Target
    findings: list[Finding]
    warnings: list[str]
    # Agents' gaps that no pod shows. The JSON has them among its warnings.
    notes: list[str]
    remark: str | None
    # The findings of one workload share one list.
    proposals: "dict[Finding, list[Proposal]]"
    # The connection that the report was read through, if any.
    api: "Api | None"
    # What a further command needs in order to read the same cluster in the same way.
    source_flags: list[str]
    # Whether the command takes --pick and --apply.
    applies: bool = True

    @property
    def stuck(self) -> bool:
        return any(finding.stuck for finding in self.findings) or bool(self.unseen)

    @property
    def unseen(self) -> str | None:
        """Why some of the pods that were asked about may be missing. A named one that was found is not."""
        return None if self.target.name else self.setting.cluster.gap(Pod, self.target.namespace)

    def document(self) -> PodsDocument:
        common = envelope(self.setting, self.target.namespace, [*self.warnings, *self.notes])
        return PodsDocument(**common, pods=[finding.entry for finding in self.findings])

    def text(self, width: int) -> str:
        from unpend.report import text

        return text.render(self, width)
