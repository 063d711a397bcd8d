"""The per-node agents that a question is about, and the nodes that they miss."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from unpend.agents import descriptions
from unpend.agents.agent_types import (
    Agent,
    DaemonSetAgent,
    OperatorAgent,
    SinglePodAgent,
    intended_node_of,
    list_operator_agents,
)
from unpend.agents.coverage import Coverage, parse_ignore_rule
from unpend.agents.operators import Operator
from unpend.cluster.node_sets import union
from unpend.commands.query import Query
from unpend.diagnosis.causes import Cause
from unpend.diagnosis.findings import Finding, Verdict, make_workload_finding
from unpend.diagnosis.starting.deleted import DELETED_PHASE
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet
from unpend.simulation.controllers.fix_target import FixTarget, find_top_workload
from unpend.text.english import join_sentences
from unpend.text.notes import Note
from unpend.view import ClusterView


class AgentGaps:
    """Lives for one question, and remembers each agent's coverage for that long."""

    def __init__(self, view: ClusterView, query: Query, operators: Sequence[Operator]) -> None:
        self._view = view
        self._cluster = view.cluster
        self._query = query
        self._operator_agents = list_operator_agents(list(operators))
        self.ignore_rules = [parse_ignore_rule(view.cluster, text) for text in query.ignored_gaps]
        self._coverages: dict[Agent, Coverage] = {}
        # The findings that stand for an agent's gaps, and not for a pod.
        self._agents_by_finding: dict[Finding, Agent] = {}

    @cached_property
    def agents(self) -> list[Agent]:
        """The per-node agents that were asked about."""
        daemon_sets = [
            DaemonSetAgent(self._cluster, daemon_set)
            for daemon_set in self._cluster.all(DaemonSet)
            if not daemon_set.metadata.deletion_timestamp
        ]
        agents = [
            agent
            for agent in (*daemon_sets, *self.per_node_operator_agents)
            if agent.matches_target(self._query.target)
        ]
        return sorted(agents, key=lambda agent: (agent.namespace, agent.name))

    @cached_property
    def per_node_operator_agents(self) -> list[OperatorAgent]:
        return [agent for agent in self._operator_agents if agent.agent_spec.placement != "anywhere" and agent.enabled]

    def coverage_of(self, agent: Agent) -> Coverage:
        if agent not in self._coverages:
            self._coverages[agent] = Coverage(self._view, agent, self.ignore_rules)
        return self._coverages[agent]

    def diagnose_gaps(self, agent: Agent) -> Finding:
        """A finding for the nodes that the agent misses, whether or not it has pods there."""
        coverage = self.coverage_of(agent)
        verdict: Verdict = "unschedulable"
        if isinstance(agent, DaemonSetAgent):
            verdict = "not-created"
        elif agent.bypasses_scheduler:
            verdict = "refused"
        cause = Cause.from_sentence(descriptions.summarize_coverage(coverage))
        if coverage.partition.groups and coverage.partition.groups[0].blockers:
            cause = cause._replace(code=coverage.partition.groups[0].blockers[0].code)
        finding = replace(make_workload_finding(self._cluster, agent.owner, verdict, cause), nodes=coverage.partition)
        self._agents_by_finding[finding] = agent
        return finding

    def diagnose_named_agents(self, findings: Sequence[Finding]) -> list[Finding]:
        """For `fix` on an agent by name, its gaps are what there is to fix, although no pod shows them."""
        if not (self._query.target.name and self._query.all_fixes):
            return []
        pods = [finding.subject for finding in findings if isinstance(finding.subject, Pod)]
        nodes_with_finding = union(self._cluster.nodes.named(intended_node_of(pod)) for pod in pods)
        gap_findings = []
        for agent in self.agents:
            coverage = self.coverage_of(agent)
            if coverage.fixable & ~nodes_with_finding or (coverage.blocked and not findings):
                gap_findings.append(self.diagnose_gaps(agent))
        return gap_findings

    def describe_unseen_gaps(self, findings: Sequence[Finding]) -> Iterator[Note]:
        """Gaps that no finding shows: events last an hour, and an agent may run only once a day."""
        target = self._query.target
        shown: set[Agent | None] = set()
        if self._operator_agents:
            shown = {self._agents_by_finding.get(finding) or self.find_creator(finding.subject) for finding in findings}
        agents: Sequence[Agent] = self.agents if target.name else self.per_node_operator_agents
        # `coverage` would repeat these findings, and has no other fix for them.
        explained = [finding.subject for finding in findings if finding.verdict in ("crashing", "starting", "unready")]
        explained_nodes = union(
            self._cluster.nodes.named(pod.spec.node_name) for pod in explained if agents and isinstance(pod, Pod)
        )
        refused_workloads = {finding.subject for finding in findings if finding.verdict == "not-created"}
        for agent in agents:
            if agent in shown or not agent.matches_target(target):
                continue
            coverage = self.coverage_of(agent)
            if coverage.blocked & ~explained_nodes and agent.owner not in refused_workloads:
                sentences = descriptions.describe_coverage(coverage), descriptions.describe_main_cause(coverage)
                command = self._view.origin.build_unpend_command("coverage", namespace=agent.namespace)
                yield Note(join_sentences(*sentences, "For the fixes:"), command)

    def find_creator(self, subject: ApiObject) -> OperatorAgent | None:
        """The operator's agent that this pod is, or that this workload's pods are."""
        if not self._operator_agents:
            return None
        pods = [subject] if isinstance(subject, Pod) else self._cluster.pods_of(subject)
        return next((agent for agent in self._operator_agents if any(map(agent.is_creator_of, pods))), None)

    def find_per_node_creator(self, subject: ApiObject) -> OperatorAgent | None:
        agent = self.find_creator(subject)
        return agent if agent in self.per_node_operator_agents else None

    def with_operator_notes(self, finding: Finding) -> Finding:
        agent = self.find_creator(finding.subject)
        if agent is None:
            return finding
        finding = replace(finding, product=agent.operator.profile.product)
        if finding.verdict == "refused":
            return finding
        return finding.with_notes(descriptions.advise_on_waiting_jobs(self._view, agent))

    def group_by_agent(self, findings: Sequence[Finding]) -> dict[Agent, list[Finding]]:
        """The findings for gaps that have no pod, and for pods that their node refused."""
        findings_by_agent: dict[Agent, list[Finding]] = {}
        for finding in findings:
            if agent := self._agents_by_finding.get(finding):
                findings_by_agent[agent] = [finding]
            elif agent := self._find_refused_agent(finding):
                findings_by_agent.setdefault(agent, []).append(finding)
        return findings_by_agent

    def advise_on_extent(self, agent: Agent, finding: Finding) -> list[Note]:
        """A refused pod of an operator shows one gap, and there may be more."""
        if isinstance(agent, OperatorAgent) and finding not in self._agents_by_finding:
            return [Note(descriptions.describe_coverage(self.coverage_of(agent)))]
        return []

    def is_gap(self, finding: Finding) -> bool:
        return finding in self._agents_by_finding

    def _find_refused_agent(self, finding: Finding) -> Agent | None:
        pod = finding.subject
        if finding.verdict != "refused" or not isinstance(pod, Pod):
            return None
        if agent := self.find_per_node_creator(pod):
            return agent
        if pod.status.phase == DELETED_PHASE:
            return None
        target = FixTarget(self._cluster, find_top_workload(self._cluster, pod))
        return SinglePodAgent(target, pod) if SinglePodAgent.can_represent(target) else None
