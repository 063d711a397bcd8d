"""Finds fixes for the agent of an operator that a profile describes: by its settings, an upgrade, or a policy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from unpend.agents import descriptions, gap_fixes
from unpend.agents.agent_types import OperatorAgent, intended_node_of
from unpend.agents.coverage import Coverage
from unpend.agents.gap_fixes import GapFix
from unpend.agents.setting_fields import SettingValues, find_setting_changes
from unpend.catalog.operators.operator_profiles import OperatorUpgrade
from unpend.cluster.node_sets import NodeSet, union
from unpend.fixes.descriptions import join_titles
from unpend.fixes.plans import collect_patch, plan_changes
from unpend.fixes.pod_mutation import PodMutation, build_pod_mutation
from unpend.fixes.proposal import Proposal
from unpend.fixes.search import get_highest_risk
from unpend.model.documents import with_patch
from unpend.model.fixes import RISKS, Change, Risk, compute_fix_id, max_risk, reference_to
from unpend.model.objects.nodes import Taint
from unpend.model.objects.pods import Pod
from unpend.model.patches import PatchError, PatchOperation, apply_patch, value_at
from unpend.scheduling.blockers import UntoleratedTaint
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.text.english import format_list, lower_first, upper_first
from unpend.text.notes import Note


class SettingsFix(NamedTuple):
    """A change of the operator's settings. The proposal holds only the other changes that go with it."""

    proposal: Proposal
    values: SettingValues


class UpgradeFix(NamedTuple):
    """An upgrade of the operator, with the settings that the new version needs."""

    proposal: Proposal
    upgrade: OperatorUpgrade
    values: SettingValues


class PolicyFix(NamedTuple):
    """An admission policy that patches the agent's pods. The proposal holds only the other changes."""

    proposal: Proposal
    mutation: PodMutation


OperatorFix = SettingsFix | UpgradeFix | PolicyFix


def find_equivalent_settings(proposal: Proposal, agent: OperatorAgent) -> SettingValues | None:
    """The settings that do what a fix does to one of the agent's Jobs or pods. None or empty if there are none."""
    target = FixTarget(agent.cluster, proposal.subject)
    patched = apply_patch(target.document, collect_patch(proposal.changes, target.subject))
    spec_path = (*target.template_path, "spec")
    before, after = value_at(target.document, spec_path), value_at(patched, spec_path)
    return find_setting_changes(agent.agent_spec.settings, before, after)


def convert_to_settings_fix(
    proposal: Proposal, values: SettingValues, coverage: Coverage, agent: OperatorAgent
) -> SettingsFix | None:
    """Judges a fix of one Job or pod as settings, which hold for all nodes and for good. None if it is then no use."""
    lowers_requests = any(setting.field.startswith("requests.") for setting in values)
    if lowers_requests and _find_awaited_nodes(proposal, coverage) & coverage.unhealthy:
        # Requests are not cut everywhere for a node that is out of service.
        return None
    try:
        return SettingsFix(replace(proposal, checked=_describe_check(proposal, values, coverage, agent)), values)
    except AdmissionError:  # with its other settings, the operator's next pod would not be admitted
        return None


def _describe_check(proposal: Proposal, values: SettingValues, coverage: Coverage, agent: OperatorAgent) -> str:
    """Speaks of every node if the settings are all that changes, and else only of the pod that was simulated."""
    if agent.agent_spec.placement == "anywhere":
        return proposal.checked
    if len(proposal.changes) == 1 and not any(setting.field == "priorityClassName" for setting in values):
        return gap_fixes.describe_gap_fix_check(coverage, agent.build_pod_with_settings(values))
    if other_gaps := coverage.blocked & ~_find_awaited_nodes(proposal, coverage):
        return f"{proposal.checked}; it may still miss {descriptions.format_node_names(agent.cluster, other_gaps)}"
    return proposal.checked


def _find_awaited_nodes(proposal: Proposal, coverage: Coverage) -> NodeSet:
    return union(coverage.cluster.nodes.named(intended_node_of(pod)) for pod in proposal.unscheduled_pods)


def search_operator_fixes(coverage: Coverage, agent: OperatorAgent) -> tuple[list[OperatorFix], list[Note]]:
    """Returns the fixes that close the agent's gaps, least risky first, and advice.

    A change of settings is the only fix if there is one. Otherwise an upgrade and a policy are tried.
    """
    gap_fix = gap_fixes.search_gap_fix(coverage, agent)
    values = _find_settings_for(gap_fix, agent)
    if values and not gap_fix.remaining_problem:
        proposal = _build_proposal(coverage, agent, gap_fix, _list_job_recreations(agent, gap_fix))
        return [SettingsFix(proposal, values)], []

    fixes: list[OperatorFix] = []
    advice: list[Note] = []
    if values is None:
        advice += _name_missing_settings(agent, gap_fix)
    upgrade, upgraded = agent.agent_spec.upgrade, agent.simulate_upgrade()
    if upgrade and upgraded:
        upgraded_fix = gap_fixes.search_gap_fix(coverage, upgraded)
        advice += _explain_why_upgrade_is_not_enough(coverage, upgrade, upgraded, upgraded_fix)
        if upgrade_fix := _build_upgrade_fix(coverage, upgrade, upgraded, upgraded_fix):
            fixes.append(upgrade_fix)
    if policy_fix := _build_policy_fix(coverage, agent, gap_fix):
        fixes.append(policy_fix)
    if not fixes:
        advice += gap_fixes.explain_failed_search(coverage, gap_fix)
    return sorted(fixes, key=lambda fix: RISKS.index(fix.proposal.risk)), advice


def _find_settings_for(gap_fix: GapFix, agent: OperatorAgent) -> SettingValues | None:
    return find_setting_changes(agent.agent_spec.settings, agent.fix_target.template["spec"], gap_fix.template["spec"])


def _name_missing_settings(agent: OperatorAgent, gap_fix: GapFix) -> Iterator[Note]:
    settings = agent.agent_spec.settings
    fields = ("tolerations" if move.adds_toleration else "requests" for move in gap_fix.moves)
    missing = [field for field in fields if not any(setting.field.startswith(field) for setting in settings)]
    if missing:
        yield Note(f"{agent.operator} has no Helm value or setting for the {format_list(missing)} of these pods.")


def _build_proposal(coverage: Coverage, agent: OperatorAgent, gap_fix: GapFix, changes: list[Change]) -> Proposal:
    return Proposal(
        id=compute_fix_id(changes),
        title=upper_first(gap_fix.title),
        risk=get_highest_risk(gap_fix.moves),
        checked=gap_fixes.describe_gap_fix_check(coverage, agent.build_pod(gap_fix.template)),
        changes=changes,
        side_effects=[Note(effect) for move in gap_fix.moves for effect in move.side_effects],
        subject=agent.owner,
        unscheduled_pods=(),
        passes_simulation=lambda _changes: False,
    )


def _list_job_recreations(agent: OperatorAgent, gap_fix: GapFix) -> list[Change]:
    """A waiting Job keeps the spec that it was made with."""
    changes: list[Change] = []
    for job in agent.list_jobs():
        target = FixTarget(agent.cluster, job)
        if target.unscheduled_pods and (plan := plan_changes(target, gap_fix.moves)):
            changes += plan.changes
    return changes


def _explain_why_upgrade_is_not_enough(
    coverage: Coverage, upgrade: OperatorUpgrade, upgraded: OperatorAgent, gap_fix: GapFix
) -> Iterator[Note]:
    if gap_fix.moves:
        problem = gap_fixes.describe_remaining_problem(coverage, upgraded.build_pod(upgraded.fix_target.template))
    elif gap_fix.remaining_problem:
        problem = gap_fix.remaining_problem
    else:
        return
    yield Note(f"An upgrade to {upgrade.to} alone would not do: {lower_first(problem)}")


def _build_upgrade_fix(
    coverage: Coverage, upgrade: OperatorUpgrade, upgraded: OperatorAgent, gap_fix: GapFix
) -> UpgradeFix | None:
    """Returns None unless the new version closes the gaps, with settings for whatever else it needs."""
    values = _find_settings_for(gap_fix, upgraded)
    if gap_fix.remaining_problem or values is None:
        return None
    template = {"apiVersion": "v1", "kind": "PodTemplate", "template": {"spec": gap_fix.template["spec"]}}
    change = Change("assume", reference_to(upgraded.owner), manifest=template)
    proposal = _build_proposal(coverage, upgraded, gap_fix, [change])
    warnings = list(_assess_tolerated_taints(coverage))
    risks: list[Risk] = ["medium", proposal.risk, *(risk for risk, _ in warnings)]
    proposal = replace(
        proposal.with_side_effects(*(warning for _, warning in warnings), *upgrade.notes),
        title=join_titles(gap_fix.moves, first=f"Upgrade {upgraded.operator} to {upgrade.to}"),
        risk=max_risk(*risks),
    )
    return UpgradeFix(proposal, upgrade, upgraded.settings_after_upgrade | values)


def _assess_tolerated_taints(coverage: Coverage) -> Iterator[tuple[Risk, str]]:
    """Yields a risk and a warning for each taint that makes a gap, since the new version's pods get past it."""
    nodes_by_taint: dict[Taint, NodeSet] = {}
    for failure in coverage.failures:
        if isinstance(failure.blocker, UntoleratedTaint):
            taint = failure.blocker.taint
            nodes_by_taint[taint] = nodes_by_taint.get(taint, 0) | failure.nodes
    for taint, nodes in nodes_by_taint.items():
        if gaps := nodes & coverage.fixable:
            yield gap_fixes.assess_toleration_risk(taint, gaps.bit_count())


def _build_policy_fix(coverage: Coverage, agent: OperatorAgent, gap_fix: GapFix) -> PolicyFix | None:
    """Returns None unless the policy's own patch, made to the pod as the server would hold it, closes the gaps."""
    if not gap_fix.moves or gap_fix.remaining_problem:
        return None
    template = agent.fix_target.template
    patch: list[PatchOperation] = []
    for move in gap_fix.moves:
        if move.build_patch:
            patch += move.build_patch(template, ("spec",))
    try:
        mutation = build_pod_mutation(agent.name, agent.namespace, agent.pod_labels, template, patch)
        mutated: Pod = with_patch(agent.build_pod(template), mutation.patch)
    except (PatchError, AdmissionError):
        return None
    if gap_fixes.describe_remaining_problem(coverage, mutated):
        return None
    proposal = _build_proposal(coverage, agent, gap_fix, _list_job_recreations(agent, gap_fix))
    return PolicyFix(replace(proposal, checked=gap_fixes.describe_gap_fix_check(coverage, mutated)), mutation)
