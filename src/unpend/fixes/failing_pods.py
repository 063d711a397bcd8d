"""Proposals for pods that the search cannot help: the way back to a revision that ran, and then suggestions."""

from collections.abc import Hashable, Iterator, Sequence

from unpend.diagnosis.findings import Finding
from unpend.fixes.propose import FixOptions, advise_on_missing_data, choose_budget
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.simulation.controllers.fix_target import FixTarget, find_top_workload
from unpend.simulation.controllers.revisions import has_several_revisions
from unpend.view import ClusterView


def propose_for_failing_pods(
    view: ClusterView, findings: Sequence[Finding], *, all_fixes: bool
) -> Iterator[tuple[list[Finding], FixOptions]]:
    """Yields the findings of one workload that have one cause, with their proposals or why there are none."""
    findings_by_workload: dict[PodController | Pod, list[Finding]] = {}
    for finding in findings:
        if isinstance(finding.subject, Pod | PodController):
            findings_by_workload.setdefault(find_top_workload(view.cluster, finding.subject), []).append(finding)
    budget = choose_budget(view, len(findings_by_workload), all_fixes=all_fixes)
    for workload, workload_findings in findings_by_workload.items():
        target = FixTarget(view.cluster, workload)
        rollbacks = []
        if has_several_revisions(view.cluster, workload):
            from unpend.fixes.rollbacks import propose_rollback

            rollbacks = propose_rollback(view, target, workload_findings)
        for alike in _group_by_cause(workload_findings):
            changes = []
            # A change of the victim's own spec would only hide what is broken elsewhere.
            if not any(finding.root_cause for finding in alike):
                from unpend.fixes.suggestions.propose import propose_spec_changes

                changes = propose_spec_changes(view, target, alike, budget)
            corrections = [change for change in changes if not change.is_suggestion]
            suggestions = [change for change in changes if change.is_suggestion]
            if proposals := [*corrections, *rollbacks, *suggestions]:
                yield alike, FixOptions(proposals, [])
            elif all_fixes and _may_have_proposals(alike[0]) and (advice := advise_on_missing_data(target)):
                yield alike, FixOptions([], advice)


def _may_have_proposals(finding: Finding) -> bool:
    failing = finding.cause.failing
    return bool(finding.revision_change or (failing and failing.failure.remedies))


def _group_by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.cause.key, []).append(finding)
    return list(groups.values())
