"""Gives each finding and each agent its fixes, searched for and then delivered."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from unpend.agents import descriptions, gap_fixes
from unpend.agents.agent_types import (
    Agent,
    DaemonSetAgent,
    OperatorAgent,
    SinglePodAgent,
    intended_node_of,
    list_operator_agents,
)
from unpend.agents.coverage import Coverage, parse_ignore_rule
from unpend.cluster.node_sets import union
from unpend.commands.loading import Question, Scene
from unpend.delivery.dispatch import deliver_fixes
from unpend.delivery.operators import agent_fixes
from unpend.delivery.pools import deliver
from unpend.diagnosis.findings import Finding, Verdict
from unpend.diagnosis.not_created import failed_create
from unpend.diagnosis.starting import deleted
from unpend.diagnosis.unscheduled.unscheduled_pods import build_node_group_entry
from unpend.fixes.proposal import Proposal
from unpend.fixes.propose import FixOptions, propose_fixes
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet
from unpend.simulation.fix_target import FixTarget, find_top_workload


class Fixing:
    def __init__(
        self, question: Question, scene: Scene, route: Callable[[Proposal], list[Proposal]] | None = None
    ) -> None:
        """`route` takes the place of the usual delivery of a change to a workload."""
        self._route = route
        self._question, self._setting, self._target = question, scene.cautious, scene.target
        self._cluster = self._setting.cluster
        self.accepted = [parse_ignore_rule(self._cluster, text) for text in question.ignored]
        self._profiled = list_operator_agents(scene.operators)
        self._coverages: dict[Agent, Coverage] = {}
        self._for_gaps: dict[Finding, Agent] = {}

    @cached_property
    def agents(self) -> list[Agent]:
        """The per-node agents that were asked about."""
        daemons = [
            DaemonSetAgent(self._cluster, one)
            for one in self._cluster.all(DaemonSet)
            if not one.metadata.deletion_timestamp
        ]
        asked = (one for one in (*daemons, *self.per_node) if one.matches_target(self._target))
        return sorted(asked, key=lambda one: (one.namespace, one.name))

    @property
    def per_node(self) -> list[OperatorAgent]:
        return [one for one in self._profiled if one.agent_spec.placement != "anywhere" and one.enabled]

    def coverage(self, agent: Agent) -> Coverage:
        if agent not in self._coverages:
            self._coverages[agent] = Coverage(self._setting, agent, self.accepted)
        return self._coverages[agent]

    def attach(self, findings: Sequence[Finding]) -> dict[Finding, list[Proposal]]:
        found: dict[Finding, list[Proposal]] = {}
        for one in findings:
            if agent := self._maker(one.subject):
                descriptions.annotate_operator_finding(self._setting, agent, one)
        for outlook in (*self._for_waiting(findings), *self._for_the_rest(findings)):
            proposals = outlook.proposals if self._setting.thorough else outlook.proposals[:1]
            for one in outlook.findings:
                one.entry.fixes = [proposal.fix for proposal in proposals]
                one.entry.advice += outlook.advice
                found[one] = proposals
        return found

    def for_gaps(self, agent: Agent, findings: Sequence[Finding] = ()) -> FixOptions:
        """If the findings are of one workload whose pods wait at every gap, the fuller search for those serves."""
        coverage = self.coverage(agent)
        nodes = self._cluster.nodes
        waiting = {intended_node_of(one.subject) for one in findings if isinstance(one.subject, Pod)}
        if not coverage.fixable:
            return FixOptions([], [], [])
        if waiting >= set(nodes.names_of(coverage.fixable)):
            outlooks = list(self._for_waiting(findings))
            if len(outlooks) == 1 and outlooks[0].proposals:
                return outlooks[0]
        if isinstance(agent, OperatorAgent):
            return agent_fixes.propose_coverage_fixes(coverage, agent, self._question.places, self._question.access)
        return self._delivered(gap_fixes.propose_gap_fixes(coverage))

    def _maker(self, subject: ApiObject) -> OperatorAgent | None:
        pods = (
            [subject]
            if isinstance(subject, Pod)
            else self._cluster.pods_of(subject.namespace, subject.kind, subject.name)
        )
        return next((agent for agent in self._profiled if any(map(agent.is_creator_of, pods))), None)

    def _for_waiting(self, findings: Sequence[Finding]) -> Iterator[FixOptions]:
        def ceilings(subject: ApiObject) -> dict[str, int]:
            agent = self._maker(subject) if self._profiled else None
            return gap_fixes.find_request_limits(self.coverage(agent)) if agent in self.per_node and agent else {}

        return map(
            self._delivered,
            propose_fixes(self._setting, [one for one in findings if one not in self._for_gaps], ceilings),
        )

    def _for_the_rest(self, findings: Sequence[Finding]) -> Iterator[FixOptions]:
        """Refused pods, and gaps that have no pod."""
        by_agent: dict[Agent, list[Finding]] = {}
        for one in findings:
            pod = one.subject
            if one in self._for_gaps:
                by_agent[self._for_gaps[one]] = [one]
            elif one.entry.verdict == "refused" and isinstance(pod, Pod):
                maker = self._maker(pod)
                if maker and maker in self.per_node:
                    by_agent.setdefault(maker, []).append(one)
                elif pod.status.phase != deleted.DELETED_PHASE:
                    unit = FixTarget(self._cluster, find_top_workload(self._cluster, pod))
                    if SinglePodAgent.can_represent(unit):
                        by_agent[SinglePodAgent(unit, pod)] = [one]
        for agent, its in by_agent.items():
            outlook, coverage = self.for_gaps(agent), self.coverage(agent)
            extent = (
                [descriptions.describe_coverage(coverage)]
                if isinstance(agent, OperatorAgent) and its[0] not in self._for_gaps
                else []
            )
            yield FixOptions(its, outlook.proposals, [*extent, *outlook.advice])

    def _delivered(self, outlook: FixOptions) -> FixOptions:
        delivered = []
        for proposal in outlook.proposals:
            if proposal.pool_change is None:
                delivered += self._routed(proposal)
            elif not (own := deliver.without_pool_changes(proposal)).fix.changes:
                delivered.append(
                    deliver.deliver_pool_change(
                        proposal, None, proposal.pool_change, self._setting, self._question.access
                    )
                )
            else:
                delivered += [
                    deliver.deliver_pool_change(
                        proposal, one, proposal.pool_change, self._setting, self._question.access
                    )
                    for one in self._routed(own)[:1]
                ]
        # An operator's pod gets one admission policy at most, as its last option.
        direct = [one for one in delivered if not one.covers_future_pods]
        return outlook._replace(proposals=direct + [one for one in delivered if one.covers_future_pods][:1])

    def _routed(self, proposal: Proposal) -> list[Proposal]:
        places, access = self._question.places, self._question.access
        if self._route:
            return self._route(proposal)
        if agent := self._maker(proposal.subject) if self._profiled else None:
            return agent_fixes.deliver_agent_fixes([proposal], self.coverage(agent), agent, places, access)
        return [
            deliver.with_add_on_warning(one, self._setting)
            for one in deliver_fixes([proposal], self._setting, places, access)
        ]

    def named_gaps(self, findings: Sequence[Finding]) -> list[Finding]:
        """For `fix` on an agent by name, its gaps are what there is to fix, although no pod shows them."""
        for agent in self.agents if self._target.name and self._setting.thorough else ():
            coverage = self.coverage(agent)
            shown = union(
                self._cluster.nodes.named(intended_node_of(one.subject))
                for one in findings
                if isinstance(one.subject, Pod)
            )
            if coverage.fixable & ~shown or (coverage.blocked and not findings):
                self.gap_finding(agent)
        return list(self._for_gaps)

    def gap_finding(self, agent: Agent) -> Finding:
        coverage = self.coverage(agent)
        verdict: Verdict = "refused" if agent.bypasses_scheduler else "unschedulable"
        verdict = "not-created" if isinstance(agent, DaemonSetAgent) else verdict
        found = failed_create.make_workload_finding(
            self._cluster, agent.owner, verdict, descriptions.summarize_coverage(coverage)
        )
        found.entry.node_groups = [build_node_group_entry(self._setting, group, []) for group in coverage.gap_groups]
        found.division = coverage.partition
        self._for_gaps[found] = agent
        return found

    def untraced_gaps(self, findings: Sequence[Finding]) -> Iterator[str]:
        """Events last an hour, and an agent may run once a day."""
        traced = {self._for_gaps.get(one) or self._maker(one.subject) for one in findings} if self._profiled else set()
        for agent in self.agents if self._target.name else self.per_node:
            if (
                agent not in traced
                and agent.matches_target(self._target)
                and (coverage := self.coverage(agent)).blocked
            ):
                context = ["--context", self._setting.context] if self._setting.context else []
                command = ["unpend", "coverage", "-n", agent.namespace, *context, *self._question.source_flags()]
                yield f"{descriptions.describe_coverage(coverage)} {descriptions.describe_main_cause(coverage)} For the fixes: {shlex.join(command)}"
