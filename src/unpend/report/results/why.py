"""The result of `why` and `fix`."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from unpend.diagnosis.findings import Finding, Verdict
from unpend.diagnosis.targets import QueryTarget
from unpend.diagnosis.visibility import explain_incomplete_answer, explain_omitted_evidence
from unpend.errors import InputError
from unpend.text.notes import Note
from unpend.view import ClusterView

if TYPE_CHECKING:
    from unpend.fixes.proposal import Proposal


class PodResult(NamedTuple):
    """A finding with its fixes, best first, and then its suggestions. Replicas with one cause have the same."""

    finding: Finding
    proposals: "Sequence[Proposal]" = ()


class WhyResult(NamedTuple):
    """All that is not running among what was asked about."""

    view: ClusterView
    target: QueryTarget
    pods: Sequence[PodResult]
    warnings: Sequence[str]
    # Nodes that an agent misses, although no pod shows it. The JSON has them among its warnings.
    agent_gap_notes: Sequence[Note]
    # For a named pod or workload with no finding: what it is doing instead.
    status: Note | None
    # Whether every fix was searched for, and not just the best.
    lists_all_fixes: bool
    # Whether the command takes --pick and --apply.
    supports_apply: bool = True
    # Whether the command has --apply already, and needs no hint on it.
    is_applying: bool = False
    # The values of --verdict, and the number of findings that had another verdict.
    verdicts: Collection[Verdict] = ()
    left_out_count: int = 0

    @property
    def has_problems(self) -> bool:
        return any(pod.finding.is_stuck for pod in self.pods) or bool(self.incomplete_reason)

    @property
    def incomplete_reason(self) -> str | None:
        """Why something that was asked about may be stuck without a finding."""
        return explain_incomplete_answer(self.view.cluster, self.target)

    @property
    def incomplete_warning(self) -> str:
        reason = self.incomplete_reason
        return f"Not all was seen, so more may be stuck: {reason}." if reason else ""

    @property
    def evidence_warning(self) -> str:
        """What an old snapshot lacks. That matters to an all-clear, and to pods that start and then fail."""
        is_all_clear = not (self.pods or self.target.name)
        if not is_all_clear and not any(pod.finding.verdict in ("crashing", "unready") for pod in self.pods):
            return ""
        reason = explain_omitted_evidence(self.view.cluster)
        return f"A new snapshot may tell more: {reason}." if reason else ""

    def without_logs(self, *, keeps_termination_messages: bool = False) -> "WhyResult":
        pods = [
            pod._replace(finding=pod.finding.without_output(keeps_termination_messages=keeps_termination_messages))
            for pod in self.pods
        ]
        return self._replace(pods=pods)

    def with_only_verdicts(self, verdicts: Collection[Verdict]) -> "WhyResult":
        """With no verdicts given, all are kept."""
        if not verdicts:
            return self
        pods = [pod for pod in self.pods if pod.finding.verdict in verdicts]
        return self._replace(pods=pods, verdicts=verdicts, left_out_count=len(self.pods) - len(pods))

    def with_only_fix(self, fix_id: str) -> "WhyResult":
        """Raises InputError if no fix has that id."""
        pods = [
            pod._replace(proposals=[proposal for proposal in pod.proposals if proposal.fix.id == fix_id])
            for pod in self.pods
        ]
        if not any(pod.proposals for pod in pods):
            raise InputError(
                f"no fix has the id {fix_id!r}; the cluster may have changed, so list them again without --pick"
            )
        return self._replace(pods=pods)

    def list_fixes_by_workload(self) -> "list[Sequence[Proposal]]":
        """Has an entry for each stuck workload, also for one that has no fix."""
        fixes: dict[object, Sequence[Proposal]] = {}
        for pod in self.pods:
            if pod.finding.is_stuck:
                # A CronJob that waits for its stuck Job has a finding too, but only the Job's has the fixes.
                fixes[pod.finding.workload_key] = pod.proposals or fixes.get(pod.finding.workload_key, ())
        return list(fixes.values())
