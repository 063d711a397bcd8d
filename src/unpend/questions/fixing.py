"""Gives each finding and each agent its fixes, searched for and then delivered."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from unpend.agents import remarks, remedies
from unpend.agents.agents import Agent, Bare, Daemon, Profiled, node_of, profiled
from unpend.agents.coverage import Coverage, acceptance
from unpend.delivery import agent_routes, pool_routes
from unpend.delivery.routes import deliver
from unpend.diagnosis import uncreated, vanished
from unpend.diagnosis.findings import Finding, Verdict
from unpend.diagnosis.unscheduled import node_group
from unpend.fixes.proposals import Proposal
from unpend.fixes.propose import Outlook, propose
from unpend.fixes.units import Unit, subject_of
from unpend.model.meta import Object
from unpend.model.node_sets import union
from unpend.model.pods import Pod
from unpend.model.workloads import DaemonSet
from unpend.questions.question import Question, Scene


class Fixing:
    def __init__(
        self, question: Question, scene: Scene, route: Callable[[Proposal], list[Proposal]] | None = None
    ) -> None:
        """`route` takes the place of the usual delivery of a change to a workload."""
        self._route = route
        self._question, self._setting, self._target = question, scene.cautious, scene.target
        self._cluster = self._setting.cluster
        self.accepted = [acceptance(self._cluster, text) for text in question.ignored]
        self._profiled = profiled(scene.operators)
        self._coverages: dict[Agent, Coverage] = {}
        self._for_gaps: dict[Finding, Agent] = {}

    @cached_property
    def agents(self) -> list[Agent]:
        """The per-node agents that were asked about."""
        daemons = [
            Daemon(self._cluster, one) for one in self._cluster.all(DaemonSet) if not one.metadata.deletion_timestamp
        ]
        asked = (one for one in (*daemons, *self.per_node) if one.is_among(self._target))
        return sorted(asked, key=lambda one: (one.namespace, one.name))

    @property
    def per_node(self) -> list[Profiled]:
        return [one for one in self._profiled if one.role.placement != "anywhere" and one.enabled]

    def coverage(self, agent: Agent) -> Coverage:
        if agent not in self._coverages:
            self._coverages[agent] = Coverage(self._setting, agent, self.accepted)
        return self._coverages[agent]

    def attach(self, findings: Sequence[Finding]) -> dict[Finding, list[Proposal]]:
        found: dict[Finding, list[Proposal]] = {}
        for one in findings:
            if agent := self._maker(one.subject):
                remarks.annotate(self._setting, agent, one)
        for outlook in (*self._for_waiting(findings), *self._for_the_rest(findings)):
            proposals = outlook.proposals if self._setting.thorough else outlook.proposals[:1]
            for one in outlook.findings:
                one.entry.fixes = [proposal.fix for proposal in proposals]
                one.entry.advice += outlook.advice
                found[one] = proposals
        return found

    def for_gaps(self, agent: Agent, findings: Sequence[Finding] = ()) -> Outlook:
        """If the findings are of one workload whose pods wait at every gap, the fuller search for those serves."""
        coverage = self.coverage(agent)
        nodes = self._cluster.nodes
        waiting = {node_of(one.subject) for one in findings if isinstance(one.subject, Pod)}
        if not coverage.mendable:
            return Outlook([], [], [])
        if waiting >= set(nodes.names(coverage.mendable)):
            outlooks = list(self._for_waiting(findings))
            if len(outlooks) == 1 and outlooks[0].proposals:
                return outlooks[0]
        if isinstance(agent, Profiled):
            return agent_routes.for_gaps(coverage, agent, self._question.places, self._question.access)
        return self._delivered(remedies.for_workload(coverage))

    def _maker(self, subject: Object) -> Profiled | None:
        pods = (
            [subject]
            if isinstance(subject, Pod)
            else self._cluster.pods_of(subject.namespace, subject.kind, subject.name)
        )
        return next((agent for agent in self._profiled if any(map(agent.makes, pods))), None)

    def _for_waiting(self, findings: Sequence[Finding]) -> Iterator[Outlook]:
        def ceilings(subject: Object) -> dict[str, int]:
            agent = self._maker(subject) if self._profiled else None
            return remedies.ceilings(self.coverage(agent)) if agent in self.per_node and agent else {}

        return map(
            self._delivered, propose(self._setting, [one for one in findings if one not in self._for_gaps], ceilings)
        )

    def _for_the_rest(self, findings: Sequence[Finding]) -> Iterator[Outlook]:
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
                elif pod.status.phase != vanished.GONE:
                    unit = Unit(self._cluster, subject_of(self._cluster, pod))
                    if Bare.suits(unit):
                        by_agent[Bare(unit, pod)] = [one]
        for agent, its in by_agent.items():
            outlook, coverage = self.for_gaps(agent), self.coverage(agent)
            extent = [remarks.extent(coverage)] if isinstance(agent, Profiled) and its[0] not in self._for_gaps else []
            yield Outlook(its, outlook.proposals, [*extent, *outlook.advice])

    def _delivered(self, outlook: Outlook) -> Outlook:
        delivered = []
        for proposal in outlook.proposals:
            if proposal.pool is None:
                delivered += self._routed(proposal)
            elif not (own := pool_routes.own_part(proposal)).fix.changes:
                delivered.append(
                    pool_routes.deliver(proposal, None, proposal.pool, self._setting, self._question.access)
                )
            else:
                delivered += [
                    pool_routes.deliver(proposal, one, proposal.pool, self._setting, self._question.access)
                    for one in self._routed(own)[:1]
                ]
        # An operator's pod gets one admission policy at most, as its last option.
        direct = [one for one in delivered if not one.lasting]
        return outlook._replace(proposals=direct + [one for one in delivered if one.lasting][:1])

    def _routed(self, proposal: Proposal) -> list[Proposal]:
        places, access = self._question.places, self._question.access
        if self._route:
            return self._route(proposal)
        if agent := self._maker(proposal.subject) if self._profiled else None:
            return agent_routes.deliver([proposal], self.coverage(agent), agent, places, access)
        return [pool_routes.cautioned(one, self._setting) for one in deliver([proposal], self._setting, places, access)]

    def named_gaps(self, findings: Sequence[Finding]) -> list[Finding]:
        """For `fix` on an agent by name, its gaps are what there is to fix, although no pod shows them."""
        for agent in self.agents if self._target.name and self._setting.thorough else ():
            coverage = self.coverage(agent)
            shown = union(
                self._cluster.nodes.named(node_of(one.subject)) for one in findings if isinstance(one.subject, Pod)
            )
            if coverage.mendable & ~shown or (coverage.blocked and not findings):
                self.gap_finding(agent)
        return list(self._for_gaps)

    def gap_finding(self, agent: Agent) -> Finding:
        coverage = self.coverage(agent)
        verdict: Verdict = "refused" if agent.bypasses_scheduler else "unschedulable"
        verdict = "not-created" if isinstance(agent, Daemon) else verdict
        found = uncreated.about(self._cluster, agent.owner, verdict, remarks.summary(coverage))
        found.entry.node_groups = [node_group(self._setting, group, []) for group in coverage.groups]
        found.division = coverage.division
        self._for_gaps[found] = agent
        return found

    def untraced_gaps(self, findings: Sequence[Finding]) -> Iterator[str]:
        """Events last an hour, and an agent may run once a day."""
        traced = {self._for_gaps.get(one) or self._maker(one.subject) for one in findings} if self._profiled else set()
        for agent in self.agents if self._target.name else self.per_node:
            if agent not in traced and agent.is_among(self._target) and (coverage := self.coverage(agent)).blocked:
                context = ["--context", self._setting.context] if self._setting.context else []
                command = ["unpend", "coverage", "-n", agent.namespace, *context, *self._question.source_flags()]
                yield f"{remarks.extent(coverage)} {remarks.cause(coverage)} For the fixes: {shlex.join(command)}"
