"""The result of `pools`."""

from collections.abc import Sequence
from typing import NamedTuple

from unpend.diagnosis.findings import Finding
from unpend.report.results.why import WhyResult


class ModuleVersionResult(NamedTuple):
    """The answer for one range of a Terraform module's versions, or the only answer. Its view has the pools."""

    add_ons: WhyResult
    # The other pods that wait for a node.
    waiting: Sequence[Finding]


class PoolsResult(NamedTuple):
    """Has several answers only if they may depend on a module's version. They are oldest first."""

    version_results: Sequence[ModuleVersionResult]

    @property
    def main_result(self) -> ModuleVersionResult:
        """The newest in which something is stuck, or else the newest."""
        return max(reversed(self.version_results), key=lambda result: bool(result.add_ons.pods))

    @property
    def has_problems(self) -> bool:
        return bool(self.main_result.add_ons.pods)

    @property
    def warnings(self) -> Sequence[str]:
        return self.main_result.add_ons.warnings
