"""Answers `why` and `fix`: why pods are not running, and what would get them to run."""

from unpend.agents.operators import find_operators
from unpend.commands.query import Query, start_question, with_conservative_sizes
from unpend.diagnosis.dispatch import TargetDiagnosis, diagnose_target
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.report_warnings import list_report_warnings
from unpend.diagnosis.targets import QueryTarget
from unpend.diagnosis.visibility import explain_incomplete_answer
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.report.results.why import PodResult, WhyResult
from unpend.simulation.controllers.revisions import has_several_revisions
from unpend.sources.operator_profiles import parse_config_map_value
from unpend.text.notes import Note
from unpend.view import ClusterView


def why(view: ClusterView, query: Query) -> WhyResult:
    """Diagnoses all that the query is about, and gives each finding its best fix, or all of them."""
    view = start_question(view, query)
    query = _settle_target(view, query)
    findings, status = _diagnose(view, query.target)
    if findings:
        from unpend.diagnosis.links.root_causes import link_root_causes

        findings = link_root_causes(view, [_with_revision_change(view, finding) for finding in findings])
    operators = find_operators(view.cluster, view.operator_profiles, parse_config_map_value)
    pods: list[PodResult] = []
    gap_notes: list[Note] = []
    # The fix search is slow to import, and most of the time nothing is stuck.
    if findings or operators or query.target.name:
        from unpend.commands.fix_finder import FixFinder

        finder = FixFinder(with_conservative_sizes(view), query, operators)
        if operators or query.target.name or query.ignored_gaps:
            findings = [*finder.gaps.diagnose_named_agents(findings), *findings]
            gap_notes = list(finder.gaps.describe_unseen_gaps(findings))
        pods = finder.add_fixes(findings)
    unseen = explain_incomplete_answer(view.cluster, query.target)
    is_all_well = not (findings or gap_notes or unseen)
    warnings = list_report_warnings(view, query.target.namespace, findings, is_all_well=is_all_well, told=unseen)
    return WhyResult(view, query.target, pods, warnings, gap_notes, status, lists_all_fixes=query.all_fixes)


def _with_revision_change(view: ClusterView, finding: Finding) -> Finding:
    if not finding.is_stuck or not isinstance(finding.subject, Pod | PodController):
        return finding
    from unpend.simulation.controllers.fix_target import find_top_workload

    workload = find_top_workload(view.cluster, finding.subject)
    if isinstance(workload, Pod) or not has_several_revisions(view.cluster, workload):
        return finding
    from unpend.diagnosis.changes.revision_changes import with_revision_change

    return with_revision_change(view, finding, workload)


def _settle_target(view: ClusterView, query: Query) -> Query:
    """Decides what `A/B` means, and in which namespace to look."""
    target = query.target
    if target.as_kind:
        from unpend.commands.named_targets import choose_reading

        target = choose_reading(view.cluster, target, live=view.origin.is_live)
    if target.spans_namespaces:
        return query._replace(target=target._replace(namespace=None))
    return query._replace(target=target).with_default_namespace(view)


def _diagnose(view: ClusterView, target: QueryTarget) -> TargetDiagnosis:
    if target.is_pod_or_workload or not (target.name or view.cluster.inventory.custom_resources):
        return diagnose_target(view, target)
    from unpend.commands.named_targets import diagnose_any_target

    return diagnose_any_target(view, target)
