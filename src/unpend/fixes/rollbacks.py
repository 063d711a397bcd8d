"""The way back for pods that the search cannot help: they have a node and fail, or a policy refuses them.

No simulation shows why such a pod fails. So a change of revision is proposed only if what differs can explain the
cause, and the simulation then checks that the other revision's pods are admitted and placed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.changes.differences import Difference, compare_templates
from unpend.diagnosis.changes.history import Revision, compare_with_last_good, find_revision_of, list_history
from unpend.diagnosis.changes.suspects import list_suspects, select_obstacles
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.stalled.stateful_sets import find_new_image
from unpend.fixes.moves.move import Move
from unpend.fixes.moves.revisions import suggest_deleting_leftovers, suggest_rollback
from unpend.fixes.plans import plan_changes
from unpend.fixes.proposal import Proposal
from unpend.fixes.propose import build_proposal, choose_budget, explain_missing_data
from unpend.fixes.search import FixAttempt
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.simulation.changes import simulate_changes
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.controllers.revisions import read_hash
from unpend.text.secrets import walk_scalars
from unpend.view import ClusterView

# One simulation is run for each workload, so it gets what a search among many would give it.
_BUDGET_SHARES = 30


def propose_rollback(view: ClusterView, target: FixTarget, findings: Sequence[Finding]) -> list[Proposal]:
    """Proposes to delete pods that an old template left behind, or else to roll back. It may propose neither.

    `findings` are those of the target's stuck pods.
    """
    workload = target.subject
    if not isinstance(workload, PodController) or not list_history(target.cluster, workload):
        return []
    findings = [finding for finding in findings if not _has_root_cause_elsewhere(finding)]
    deletions = list(_propose_deletion(view, target, workload, findings))
    return deletions or list(_propose_undo(view, target, workload, findings))


def _has_root_cause_elsewhere(finding: Finding) -> bool:
    """An object that the revision itself has brought in, such as a misspelt ConfigMap, is not elsewhere."""
    if finding.root_cause is None:
        return False
    fields = finding.revision_change.fields if finding.revision_change else ()
    return all(value != finding.root_cause.ref.name for field in fields for _, value in walk_scalars(field.after))


def _propose_undo(
    view: ClusterView, target: FixTarget, workload: PodController, findings: Sequence[Finding]
) -> Iterator[Proposal]:
    for finding in findings:
        comparison = compare_with_last_good(target.cluster, workload, finding.subject)
        if not comparison or not (obstacles := select_obstacles(comparison.differences, list_suspects(finding))):
            continue
        if comparison.good.well_pods:
            evidence = "that revision is running now"
        else:
            evidence = "that revision has no pod left to show that it still works"
        for move in suggest_rollback(target, workload, comparison, obstacles):
            for proposal in _simulate(view, target, move, evidence):
                # If other pods run well with this revision, the fault may be with this one alone.
                yield replace(proposal, risk="medium") if comparison.stuck.well_pods else proposal
        return


def _propose_deletion(
    view: ClusterView, target: FixTarget, workload: PodController, findings: Sequence[Finding]
) -> Iterator[Proposal]:
    present = list_history(target.cluster, workload)[0]
    cured = [finding for finding in findings if _may_cure(target, workload, present, finding)]
    pods = [finding.subject for finding in cured if isinstance(finding.subject, Pod) and finding.subject.is_active]
    has_run = bool(present.well_pods) or present.key == read_hash(workload.status.current_revision)
    if present.well_pods:
        evidence = "the present template is running now"
    else:
        evidence = "no pod shows yet that the present template works"
    for move in suggest_deleting_leftovers(target, workload, pods):
        for proposal in _simulate(view, target, move, evidence):
            depends_on_program = not has_run and any(finding.verdict != "starting" for finding in cured)
            yield replace(proposal, is_suggestion=depends_on_program)


def _may_cure(target: FixTarget, workload: PodController, present: Revision, finding: Finding) -> bool:
    """Whether the present template differs from the pod's own in a way that bears on its cause."""
    pod = finding.subject
    revision = find_revision_of(target.cluster, workload, pod)
    if not isinstance(pod, Pod) or revision is None or revision is present:
        return False
    if revision.template and present.template:
        differences = target.cluster.cached(_compare_revisions, present, revision)
        return bool(select_obstacles(differences, list_suspects(finding)))
    is_abandoned = read_hash(workload.status.current_revision) not in ("", revision.key)
    return is_abandoned or bool(find_new_image(pod, workload))


def _compare_revisions(_cluster: Cluster, before: Revision, after: Revision) -> list[Difference]:
    return compare_templates(before.template, after.template)


def _simulate(view: ClusterView, target: FixTarget, move: Move, evidence: str) -> Iterator[Proposal]:
    """Yields the proposal if it works. `evidence` is a clause on whether the pods will then run."""
    plan = plan_changes(target, (move,))
    if plan is None:
        return
    budget = choose_budget(view, _BUDGET_SHARES, all_fixes=False)
    result = simulate_changes(view.scheduler, target, plan.changes, budget.max_states)
    places_pods = bool(result.state.placements)
    if not result.succeeded or (places_pods and explain_missing_data(target)):
        return
    proposal = build_proposal(view, target, FixAttempt((move,), plan, result), budget)
    checked = f"{proposal.checked}; {evidence}" if places_pods else f"{evidence}, and no new pod is needed"
    yield replace(proposal, checked=checked, side_effects=tuple(plan.side_effects))
