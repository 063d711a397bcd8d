"""Fixes for the pods of an operator that a profile describes: by its settings, by an upgrade, or by a policy."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from unpend.admission.refusals import RefusedError
from unpend.agents import knobs, remarks, remedies
from unpend.agents.agents import Profiled, node_of
from unpend.agents.coverage import Coverage
from unpend.agents.remedies import Remedy
from unpend.delivery import agent_settings, operator_pods, routes
from unpend.delivery.notes import directly, noted
from unpend.delivery.places import Places
from unpend.diagnosis.words import capital, continued, listing
from unpend.fixes.plans import plan
from unpend.fixes.proposals import Proposal
from unpend.fixes.propose import Outlook
from unpend.fixes.search import risk_of
from unpend.fixes.units import Document, Unit
from unpend.model.agent_profiles import Knob
from unpend.model.changes import RISKS, Change, Fix, Risk, fix_id, reference
from unpend.model.documents import patched
from unpend.model.node_sets import NodeSet, union
from unpend.model.patches import PatchError, applied, value_at
from unpend.model.pods import Pod
from unpend.scheduling import blockers as b
from unpend.sources.kubeconfig import Access


def deliver(
    proposals: Sequence[Proposal], coverage: Coverage, agent: Profiled, places: Places, access: Access
) -> list[Proposal]:
    """The fixes that were found for one of the agent's Jobs or pods. A change of it becomes a change of settings."""
    delivered = []
    for proposal in proposals:
        values = _values(proposal, agent)
        if values is None:
            delivered += routes.deliver([proposal], coverage.setting, Places(), access)
        elif not _shrinks_in_vain(proposal, values, coverage):
            try:
                fix = replace(proposal.fix, checked=_checked(proposal, values, coverage, agent))
            except RefusedError:  # with its other settings, the operator's next pod would not be admitted
                continue
            delivered.append(
                agent_settings.changed(replace(proposal, fix=fix), agent, values, coverage.setting, places, access)
            )
    return delivered


def _values(proposal: Proposal, agent: Profiled) -> dict[Knob, Any] | None:
    unit = Unit(agent.cluster, proposal.subject)
    patch = [
        one for change in proposal.fix.changes if change.object == reference(unit.subject) for one in change.patch or ()
    ]
    before, after = (
        value_at(one, (*unit.template_path, "spec")) for one in (unit.document, applied(unit.document, patch))
    )
    return knobs.between(agent.role.settings, before, after) or None


def _checked(proposal: Proposal, values: dict[Knob, Any], coverage: Coverage, agent: Profiled) -> str:
    """Settings shape the pods for every node. Beside other changes, only the waiting pod's trial speaks for them."""
    if agent.role.placement == "anywhere":
        return proposal.fix.checked
    if len(proposal.fix.changes) == 1 and not any(knob.field == "priorityClassName" for knob in values):
        return remedies.checked(coverage, agent.pod_with(values))
    others = coverage.blocked & ~_waited_for(proposal, coverage)
    return proposal.fix.checked + (f"; it may still miss {remarks.names(agent.cluster, others)}" if others else "")


def _waited_for(proposal: Proposal, coverage: Coverage) -> NodeSet:
    return union(coverage.cluster.nodes.named(node_of(pod)) for pod in proposal.waiting)


def _shrinks_in_vain(proposal: Proposal, values: dict[Knob, Any], coverage: Coverage) -> bool:
    """A setting holds for all nodes and for good, so it is not cut for one that is out of service."""
    cuts = any(knob.field.startswith("requests.") for knob in values)
    return cuts and bool(_waited_for(proposal, coverage) & coverage.ailing)


def for_gaps(coverage: Coverage, agent: Profiled, places: Places, access: Access) -> Outlook:
    remedy, advice, proposals = remedies.search(coverage, agent), list[str](), list[Proposal]()
    values = knobs.between(agent.role.settings, agent.unit.template["spec"], remedy.template["spec"])
    if values and not remedy.shortfall:
        proposal = _proposal(coverage, agent, remedy, list(_recreations(agent, remedy)))
        return Outlook([], [agent_settings.changed(proposal, agent, values, coverage.setting, places, access)], [])
    if remedy.moves and values is None:
        fields = dict.fromkeys("tolerations" if "tolerate" in move.title else "requests" for move in remedy.moves)
        lacking = [field for field in fields if not any(one.field.startswith(field) for one in agent.role.settings)]
        advice += (
            [f"{agent.operator} has no Helm value or setting for the {listing(lacking)} of these pods."]
            if lacking
            else []
        )
    if later := agent.upgraded():
        proposals += _by_upgrade(coverage, agent, later, advice, places, access)
    if remedy.moves and not remedy.shortfall:
        proposals += _by_policy(coverage, agent, remedy, access)
    if not proposals:
        advice += remedies.failure(coverage, remedy)
    return Outlook([], sorted(proposals, key=lambda one: RISKS.index(one.fix.risk)), advice)


def _proposal(coverage: Coverage, agent: Profiled, remedy: Remedy, changes: list[Change]) -> Proposal:
    fix = Fix(
        id=fix_id(changes),
        title=capital(remedy.title),
        risk=risk_of(remedy.moves),
        checked=remedies.checked(coverage, agent.pod(remedy.template)),
        side_effects=[effect for move in remedy.moves for effect in move.side_effects],
        changes=changes,
    )
    return Proposal(fix=fix, subject=agent.owner, waiting=(), works=lambda _changes: False)


def _recreations(agent: Profiled, remedy: Remedy) -> Iterator[Change]:
    """A waiting Job keeps the spec that it was made with."""
    for job in agent.jobs():
        unit = Unit(agent.cluster, job)
        if unit.waiting and (planned := plan(unit, remedy.moves)):
            yield from planned.changes


def _by_upgrade(  # noqa: PLR0913, PLR0917
    coverage: Coverage, agent: Profiled, later: Profiled, advice: list[str], places: Places, access: Access
) -> Iterator[Proposal]:
    upgrade, remedy = agent.role.upgrade, remedies.search(coverage, later)
    values = knobs.between(later.role.settings, later.unit.template["spec"], remedy.template["spec"])
    if upgrade is None:
        return
    if remedy.moves or remedy.shortfall:
        alone = remedies.shortfall(coverage, later.pod(later.unit.template)) if remedy.moves else remedy.shortfall
        advice.append(f"An upgrade to {upgrade.to} alone would not do: {continued(alone)}")
    if remedy.shortfall or values is None:
        return
    template = {"apiVersion": "v1", "kind": "PodTemplate", "template": {"spec": remedy.template["spec"]}}
    proposal = _proposal(coverage, later, remedy, [Change("assume", reference(agent.owner), manifest=template)])
    warnings = list(_warnings(coverage))
    risks: list[Risk] = ["medium", proposal.fix.risk, *(risk for risk, _ in warnings)]
    title = listing([f"Upgrade {agent.operator} to {upgrade.to}", *(move.title for move in remedy.moves)], 9)
    proposal = replace(proposal, fix=replace(proposal.fix, title=title, risk=max(risks, key=RISKS.index)))
    proposal = noted(proposal, *(words for _, words in warnings), *upgrade.notes)
    yield agent_settings.upgraded(proposal, agent, later.carried | values, coverage.setting, places, access)


def _warnings(coverage: Coverage) -> Iterator[tuple[Risk, str]]:
    failures = [one for one in coverage.failures if isinstance(one.blocker, b.Tainted)]
    for taint in dict.fromkeys(one.blocker.taint for one in failures if isinstance(one.blocker, b.Tainted)):
        if nodes := coverage.mendable & union(one.nodes for one in failures if one.blocker.subject == taint):
            yield remedies.warning(taint, nodes.bit_count())


def _by_policy(coverage: Coverage, agent: Profiled, remedy: Remedy, access: Access) -> Iterator[Proposal]:
    """Listed only if the policy's own patch, made to the pod as the server would hold it, gets it onto the nodes."""
    written: Document = agent.unit.template
    patch = [one for move in remedy.moves if move.edit for one in move.edit(written, ("spec",))]
    try:
        mutation = operator_pods.mutation(agent.name, agent.namespace, agent.labels, written, patch)
        mutated: Pod = patched(agent.pod(written), mutation.patch)
    except (PatchError, RefusedError):
        return
    if remedies.shortfall(coverage, mutated):
        return
    proposal = _proposal(coverage, agent, remedy, list(_recreations(agent, remedy)))
    proposal = replace(proposal, fix=replace(proposal.fix, checked=remedies.checked(coverage, mutated)))
    proposal = operator_pods.with_policy(proposal, mutation, coverage.setting)
    timing = f"It takes effect at the next run of {agent.operator}."
    unread = "unpend does not read policies, so it sees the gap as closed only while such a pod exists."
    yield directly(noted(proposal, timing, unread), coverage.setting, access)
