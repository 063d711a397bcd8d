"""Fixes for the pods of an operator that a profile describes: by its settings, by an upgrade, or by a policy."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from unpend.agents import descriptions, gap_fixes, setting_fields
from unpend.agents.agent_types import OperatorAgent, intended_node_of
from unpend.agents.coverage import Coverage
from unpend.agents.gap_fixes import GapFix
from unpend.catalog.operator_profiles import OperatorSetting
from unpend.cluster.node_sets import NodeSet, union
from unpend.delivery import dispatch
from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.kubectl.deliver import deliver_by_kubectl, with_side_effects
from unpend.delivery.operators import agent_settings, policy_fixes
from unpend.fixes.plans import plan_changes
from unpend.fixes.proposal import Proposal
from unpend.fixes.propose import FixOptions
from unpend.fixes.search import get_highest_risk
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.documents import with_patch
from unpend.model.fixes import RISKS, Change, Fix, Risk, compute_fix_id, reference_to
from unpend.model.objects.pods import Pod
from unpend.model.patches import PatchError, apply_patch, value_at
from unpend.scheduling import blockers as b
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.fix_target import FixTarget, RawObject
from unpend.text.english import format_list, lower_first, upper_first
from unpend.text.notes import Note


def deliver_agent_fixes(
    proposals: Sequence[Proposal],
    coverage: Coverage,
    agent: OperatorAgent,
    places: ConfigFiles,
    access: ConnectionFlags,
) -> list[Proposal]:
    """The fixes that were found for one of the agent's Jobs or pods. A change of it becomes a change of settings."""
    delivered = []
    for proposal in proposals:
        values = _values(proposal, agent)
        if values is None:
            delivered += dispatch.deliver_fixes([proposal], coverage.view, ConfigFiles(), access)
        elif not _shrinks_in_vain(proposal, values, coverage):
            try:
                fix = replace(proposal.fix, checked=_checked(proposal, values, coverage, agent))
            except AdmissionError:  # with its other settings, the operator's next pod would not be admitted
                continue
            delivered.append(
                agent_settings.deliver_settings_change(
                    replace(proposal, fix=fix), agent, values, coverage.view, places, access
                )
            )
    return delivered


def _values(proposal: Proposal, agent: OperatorAgent) -> dict[OperatorSetting, Any] | None:
    unit = FixTarget(agent.cluster, proposal.subject)
    patch = [
        one
        for change in proposal.fix.changes
        if change.object == reference_to(unit.subject)
        for one in change.patch or ()
    ]
    before, after = (
        value_at(one, (*unit.template_path, "spec")) for one in (unit.document, apply_patch(unit.document, patch))
    )
    return setting_fields.find_setting_changes(agent.agent_spec.settings, before, after) or None


def _checked(proposal: Proposal, values: dict[OperatorSetting, Any], coverage: Coverage, agent: OperatorAgent) -> str:
    """Settings shape the pods for every node. Beside other changes, only the waiting pod's trial speaks for them."""
    if agent.agent_spec.placement == "anywhere":
        return proposal.fix.checked
    if len(proposal.fix.changes) == 1 and not any(knob.field == "priorityClassName" for knob in values):
        return gap_fixes.describe_gap_fix_check(coverage, agent.build_pod_with_settings(values))
    others = coverage.blocked & ~_waited_for(proposal, coverage)
    return proposal.fix.checked + (
        f"; it may still miss {descriptions.format_node_names(agent.cluster, others)}" if others else ""
    )


def _waited_for(proposal: Proposal, coverage: Coverage) -> NodeSet:
    return union(coverage.cluster.nodes.named(intended_node_of(pod)) for pod in proposal.unscheduled_pods)


def _shrinks_in_vain(proposal: Proposal, values: dict[OperatorSetting, Any], coverage: Coverage) -> bool:
    """A setting holds for all nodes and for good, so it is not cut for one that is out of service."""
    cuts = any(knob.field.startswith("requests.") for knob in values)
    return cuts and bool(_waited_for(proposal, coverage) & coverage.unhealthy)


def propose_coverage_fixes(
    coverage: Coverage, agent: OperatorAgent, places: ConfigFiles, access: ConnectionFlags
) -> FixOptions:
    remedy, advice, proposals = gap_fixes.search_gap_fix(coverage, agent), list[str](), list[Proposal]()
    values = setting_fields.find_setting_changes(
        agent.agent_spec.settings, agent.fix_target.template["spec"], remedy.template["spec"]
    )
    if values and not remedy.remaining_problem:
        proposal = _proposal(coverage, agent, remedy, list(_recreations(agent, remedy)))
        return FixOptions(
            [agent_settings.deliver_settings_change(proposal, agent, values, coverage.view, places, access)], []
        )
    if remedy.moves and values is None:
        fields = dict.fromkeys("tolerations" if "tolerate" in move.title else "requests" for move in remedy.moves)
        lacking = [
            field for field in fields if not any(one.field.startswith(field) for one in agent.agent_spec.settings)
        ]
        advice += (
            [f"{agent.operator} has no Helm value or setting for the {format_list(lacking)} of these pods."]
            if lacking
            else []
        )
    if later := agent.simulate_upgrade():
        proposals += _by_upgrade(coverage, agent, later, advice, places, access)
    if remedy.moves and not remedy.remaining_problem:
        proposals += _by_policy(coverage, agent, remedy, access)
    if not proposals:
        advice += gap_fixes.explain_failed_search(coverage, remedy)
    return FixOptions(sorted(proposals, key=lambda one: RISKS.index(one.fix.risk)), list(map(Note, advice)))


def _proposal(coverage: Coverage, agent: OperatorAgent, remedy: GapFix, changes: list[Change]) -> Proposal:
    fix = Fix(
        id=compute_fix_id(changes),
        title=upper_first(remedy.title),
        risk=get_highest_risk(remedy.moves),
        checked=gap_fixes.describe_gap_fix_check(coverage, agent.build_pod(remedy.template)),
        side_effects=[effect for move in remedy.moves for effect in move.side_effects],
        changes=changes,
    )
    return Proposal(fix=fix, subject=agent.owner, unscheduled_pods=(), passes_simulation=lambda _changes: False)


def _recreations(agent: OperatorAgent, remedy: GapFix) -> Iterator[Change]:
    """A waiting Job keeps the spec that it was made with."""
    for job in agent.list_jobs():
        unit = FixTarget(agent.cluster, job)
        if unit.unscheduled_pods and (planned := plan_changes(unit, remedy.moves)):
            yield from planned.changes


def _by_upgrade(  # noqa: PLR0913, PLR0917
    coverage: Coverage,
    agent: OperatorAgent,
    later: OperatorAgent,
    advice: list[str],
    places: ConfigFiles,
    access: ConnectionFlags,
) -> Iterator[Proposal]:
    upgrade, remedy = agent.agent_spec.upgrade, gap_fixes.search_gap_fix(coverage, later)
    values = setting_fields.find_setting_changes(
        later.agent_spec.settings, later.fix_target.template["spec"], remedy.template["spec"]
    )
    if upgrade is None:
        return
    if remedy.moves or remedy.remaining_problem:
        alone = (
            gap_fixes.describe_remaining_problem(coverage, later.build_pod(later.fix_target.template))
            if remedy.moves
            else remedy.remaining_problem
        )
        advice.append(f"An upgrade to {upgrade.to} alone would not do: {lower_first(alone)}")
    if remedy.remaining_problem or values is None:
        return
    template = {"apiVersion": "v1", "kind": "PodTemplate", "template": {"spec": remedy.template["spec"]}}
    proposal = _proposal(coverage, later, remedy, [Change("assume", reference_to(agent.owner), manifest=template)])
    warnings = list(_warnings(coverage))
    risks: list[Risk] = ["medium", proposal.fix.risk, *(risk for risk, _ in warnings)]
    title = format_list([f"Upgrade {agent.operator} to {upgrade.to}", *(move.title for move in remedy.moves)], 9)
    proposal = replace(proposal, fix=replace(proposal.fix, title=title, risk=max(risks, key=RISKS.index)))
    proposal = with_side_effects(proposal, *(words for _, words in warnings), *upgrade.notes)
    yield agent_settings.deliver_operator_upgrade(
        proposal, agent, later.settings_after_upgrade | values, coverage.view, places, access
    )


def _warnings(coverage: Coverage) -> Iterator[tuple[Risk, str]]:
    failures = [one for one in coverage.failures if isinstance(one.blocker, b.UntoleratedTaint)]
    for taint in dict.fromkeys(one.blocker.taint for one in failures if isinstance(one.blocker, b.UntoleratedTaint)):
        if nodes := coverage.fixable & union(one.nodes for one in failures if one.blocker.subject == taint):
            yield gap_fixes.assess_toleration_risk(taint, nodes.bit_count())


def _by_policy(coverage: Coverage, agent: OperatorAgent, remedy: GapFix, access: ConnectionFlags) -> Iterator[Proposal]:
    """Listed only if the policy's own patch, made to the pod as the server would hold it, gets it onto the nodes."""
    written: RawObject = agent.fix_target.template
    patch = [one for move in remedy.moves if move.build_patch for one in move.build_patch(written, ("spec",))]
    try:
        mutation = policy_fixes.build_pod_mutation(agent.name, agent.namespace, agent.pod_labels, written, patch)
        mutated: Pod = with_patch(agent.build_pod(written), mutation.patch)
    except (PatchError, AdmissionError):
        return
    if gap_fixes.describe_remaining_problem(coverage, mutated):
        return
    proposal = _proposal(coverage, agent, remedy, list(_recreations(agent, remedy)))
    proposal = replace(proposal, fix=replace(proposal.fix, checked=gap_fixes.describe_gap_fix_check(coverage, mutated)))
    proposal = policy_fixes.with_admission_policy(proposal, mutation, coverage.view)
    timing = f"It takes effect at the next run of {agent.operator}."
    unread = "unpend does not read policies, so it sees the gap as closed only while such a pod exists."
    yield deliver_by_kubectl(with_side_effects(proposal, timing, unread), coverage.view, access)
