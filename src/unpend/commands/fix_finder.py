"""Gives findings and agents their fixes: chooses the search that suits each, and then the way to deliver its fixes.

There are two searches. `fixes` is for pods that wait for a node or cannot be created. `agents.gap_fixes` is for a
per-node agent that misses some nodes, whether or not it has a pod there to show for it.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from unpend.agents import descriptions, gap_fixes, operator_fixes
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
from unpend.delivery.dispatch import deliver_fix
from unpend.delivery.operators.deliver import deliver_operator_fix
from unpend.diagnosis.causes import Cause
from unpend.diagnosis.findings import Finding, Verdict, make_workload_finding
from unpend.diagnosis.starting.deleted import DELETED_PHASE
from unpend.fixes.moves.rollouts import is_blocked_by_own_rollout
from unpend.fixes.proposal import Proposal
from unpend.fixes.propose import FixOptions, propose_fixes
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet, Job, PodController
from unpend.report.results.why import PodResult
from unpend.simulation.controllers.fix_target import FixTarget, find_top_workload
from unpend.sources.config_files import ConfigFiles
from unpend.text.english import join_sentences
from unpend.text.notes import Note, NoteKind
from unpend.view import ClusterView

# The verdicts that a change of the cluster can turn.
FIXABLE_VERDICTS: tuple[Verdict, ...] = ("unschedulable", "not-created")
# Those whose cause no simulation shows: the pods have a node and fail there, or a webhook or a policy refuses them.
_FAILING_VERDICTS: tuple[Verdict, ...] = ("starting", "crashing", "unready", "failed", "not-created")
# Gives a proposal its commands or edits. It may also drop the proposal, or give several forms of it.
DeliverFunction = Callable[[Proposal], list[Proposal]]


class FixFinder:
    """Lives for one question, and remembers each agent's coverage for that long."""

    def __init__(
        self,
        view: ClusterView,
        query: Query,
        operators: Sequence[Operator] = (),
        deliver: DeliverFunction | None = None,
    ) -> None:
        """`deliver` takes the place of the usual delivery of a change to a workload."""
        self._view = view
        self._cluster = view.cluster
        self._query = query
        self._deliver_to_workload = deliver or self._deliver_as_managed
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

    def add_fixes(self, findings: Sequence[Finding]) -> list[PodResult]:
        """Pairs each finding with its fixes, and adds what the search and the operator's profile have to say."""
        options = self.find_options(findings)
        unhelped = [finding for finding in findings if finding not in options or not options[finding].proposals]
        options |= self._find_options_for_failures(unhelped)
        results = []
        for finding in findings:
            found = options.get(finding, FixOptions([], []))
            results.append(PodResult(_with_advice(self._with_operator_notes(finding), found), found.proposals))
        return results

    def find_options(
        self, findings: Sequence[Finding], verdicts: Collection[Verdict] = FIXABLE_VERDICTS
    ) -> dict[Finding, FixOptions]:
        """Searches once for each workload that has a finding with one of the verdicts, and for each refused agent."""
        options = {}
        for workload_findings, found in (*self._search_workloads(findings, verdicts), *self._search_agents(findings)):
            options.update(dict.fromkeys(workload_findings, self._keep_wanted(found)))
        return options

    def _find_options_for_failures(self, findings: Sequence[Finding]) -> dict[Finding, FixOptions]:
        failing = [finding for finding in findings if finding.is_stuck and finding.verdict in _FAILING_VERDICTS]
        if not failing:
            return {}
        from unpend.fixes.failing_pods import propose_for_failing_pods

        options = {}
        for alike, proposals in propose_for_failing_pods(self._view, failing, all_fixes=self._query.all_fixes):
            if proposals:
                options.update(dict.fromkeys(alike, self._keep_wanted(self._deliver_all(FixOptions(proposals, [])))))
        return options

    def _keep_wanted(self, options: FixOptions) -> FixOptions:
        """`why` gives only the best fix and the best suggestion."""
        if self._query.all_fixes:
            return options
        fixes = [proposal for proposal in options.proposals if not proposal.is_suggestion]
        suggestions = [proposal for proposal in options.proposals if proposal.is_suggestion]
        return options._replace(proposals=fixes[:1] + suggestions[:1])

    def find_gap_fixes(self, agent: Agent, waiting: Sequence[Finding] = ()) -> FixOptions:
        """If one workload's pods are waiting at every gap, the fuller search for waiting pods serves."""
        coverage = self.coverage_of(agent)
        if not coverage.fixable:
            return FixOptions([], [])
        awaited_nodes = {intended_node_of(finding.subject) for finding in waiting if isinstance(finding.subject, Pod)}
        if awaited_nodes >= set(self._cluster.nodes.names_of(coverage.fixable)):
            searches = [options for _, options in self._search_workloads(waiting, FIXABLE_VERDICTS)]
            if len(searches) == 1 and searches[0].proposals:
                return searches[0]
        if isinstance(agent, OperatorAgent):
            fixes, advice = operator_fixes.search_operator_fixes(coverage, agent)
            proposals = [deliver_operator_fix(fix, agent, self._view, self._query.config_files) for fix in fixes]
            return FixOptions(proposals, advice)
        return self._deliver_all(gap_fixes.propose_gap_fixes(coverage))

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
            shown = {
                self._agents_by_finding.get(finding) or self._find_creator(finding.subject) for finding in findings
            }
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

    def _find_creator(self, subject: ApiObject) -> OperatorAgent | None:
        """The operator's agent that this pod is, or that this workload's pods are."""
        if not self._operator_agents:
            return None
        pods = [subject] if isinstance(subject, Pod) else self._cluster.pods_of(subject)
        return next((agent for agent in self._operator_agents if any(map(agent.is_creator_of, pods))), None)

    def _find_per_node_creator(self, subject: ApiObject) -> OperatorAgent | None:
        agent = self._find_creator(subject)
        return agent if agent in self.per_node_operator_agents else None

    def _with_operator_notes(self, finding: Finding) -> Finding:
        agent = self._find_creator(finding.subject)
        if agent is None:
            return finding
        finding = replace(finding, product=agent.operator.profile.product)
        if finding.verdict == "refused":
            return finding
        return finding.with_notes(descriptions.advise_on_waiting_jobs(self._view, agent))

    def _search_workloads(
        self, findings: Sequence[Finding], verdicts: Collection[Verdict]
    ) -> Iterator[tuple[list[Finding], FixOptions]]:
        findings_by_workload: dict[ApiObject, list[Finding]] = {}
        targets: list[FixTarget] = []
        for finding in findings:
            if finding.verdict not in verdicts and not is_blocked_by_own_rollout(self._cluster, finding):
                continue
            if finding in self._agents_by_finding or not isinstance(finding.subject, Pod | PodController):
                continue
            workload = find_top_workload(self._cluster, finding.subject)
            if isinstance(workload, Job):
                from unpend.simulation.controllers.cron_jobs import find_newest_of_pile

                workload = find_newest_of_pile(self._cluster, workload)
            if workload not in findings_by_workload:
                targets.append(FixTarget(self._cluster, workload))
                if agent := self._find_per_node_creator(workload):
                    targets[-1].max_requests = gap_fixes.find_request_limits(self.coverage_of(agent))
            findings_by_workload.setdefault(workload, []).append(finding)
        helped = {target for target in targets if _would_a_new_node_help(findings_by_workload[target.subject])}
        options = propose_fixes(self._view, targets, all_fixes=self._query.all_fixes, helped_by_new_nodes=helped)
        for target in targets:
            delivered = self._deliver_all(options[target])
            if not self._query.all_fixes and delivered.proposals and delivered.proposals[0].is_last_resort:
                # Only delivery shows that an operator has no field for the best fix, so the others are needed too.
                others = propose_fixes(self._view, [target], all_fixes=True, helped_by_new_nodes=helped)
                delivered = self._deliver_all(others[target])
            yield findings_by_workload[target.subject], delivered

    def _search_agents(self, findings: Sequence[Finding]) -> Iterator[tuple[list[Finding], FixOptions]]:
        """For gaps that have no pod, and for pods that their node refused."""
        findings_by_agent: dict[Agent, list[Finding]] = {}
        for finding in findings:
            if agent := self._agents_by_finding.get(finding):
                findings_by_agent[agent] = [finding]
            elif agent := self._find_refused_agent(finding):
                findings_by_agent.setdefault(agent, []).append(finding)
        for agent, agent_findings in findings_by_agent.items():
            options = self.find_gap_fixes(agent)
            if isinstance(agent, OperatorAgent) and agent_findings[0] not in self._agents_by_finding:
                extent = Note(descriptions.describe_coverage(self.coverage_of(agent)))
                options = options._replace(advice=[extent, *options.advice])
            yield agent_findings, options

    def _find_refused_agent(self, finding: Finding) -> Agent | None:
        pod = finding.subject
        if finding.verdict != "refused" or not isinstance(pod, Pod):
            return None
        if agent := self._find_per_node_creator(pod):
            return agent
        if pod.status.phase == DELETED_PHASE:
            return None
        target = FixTarget(self._cluster, find_top_workload(self._cluster, pod))
        return SinglePodAgent(target, pod) if SinglePodAgent.can_represent(target) else None

    def _deliver_all(self, options: FixOptions) -> FixOptions:
        delivered = [form for proposal in options.proposals for form in self._deliver(proposal)]
        direct = [proposal for proposal in delivered if not proposal.covers_future_pods]
        direct.sort(key=_rank_by_delivery)
        policies = [proposal for proposal in delivered if proposal.covers_future_pods]
        # An operator's pod gets one admission policy at most, as its last option.
        return options._replace(proposals=direct + policies[:1])

    def _deliver(self, proposal: Proposal) -> list[Proposal]:
        """A fix may change a node pool, a workload or both, and each is configured in a place of its own."""
        if proposal.holds_secret:
            # A diff or Helm values would show the secret. `rollout undo` and `helm rollback` do not.
            return deliver_fix(proposal, self._view, ConfigFiles())
        if proposal.pool_change is None:
            return self._deliver_to_workload(proposal)
        from unpend.delivery.pools import deliver as pool_delivery

        rest = pool_delivery.without_pool_changes(proposal)
        delivered_rest: Sequence[Proposal | None] = self._deliver_to_workload(rest)[:1] if rest.changes else [None]
        return [
            pool_delivery.deliver_pool_change(proposal, workload_part, proposal.pool_change, self._view)
            for workload_part in delivered_rest
        ]

    def _deliver_as_managed(self, proposal: Proposal) -> list[Proposal]:
        if agent := self._find_creator(proposal.subject):
            return self._deliver_to_operator(proposal, agent)
        from unpend.delivery.pools import deliver as pool_delivery

        delivered = deliver_fix(proposal, self._view, self._query.config_files)
        return [pool_delivery.with_add_on_warning(form, self._view) for form in delivered]

    def _deliver_to_operator(self, proposal: Proposal, agent: OperatorAgent) -> list[Proposal]:
        """A change of one of the agent's Jobs or pods becomes a change of settings, where it has such settings."""
        values = operator_fixes.find_equivalent_settings(proposal, agent)
        if not values:
            # The user's files configure the operator, and not what it makes.
            return deliver_fix(proposal, self._view, ConfigFiles())
        fix = operator_fixes.convert_to_settings_fix(proposal, values, self.coverage_of(agent), agent)
        return [deliver_operator_fix(fix, agent, self._view, self._query.config_files)] if fix else []


def _with_advice(finding: Finding, options: FixOptions) -> Finding:
    """Gives each remedy once: as a checked fix if there is one, and else as the diagnosis has it."""
    if options.proposals:
        has_suggestion = options.proposals[-1].is_suggestion
        told = (NoteKind.UNCHECKED_FIX, NoteKind.UNCHECKED_SUGGESTION) if has_suggestion else (NoteKind.UNCHECKED_FIX,)
        notes = tuple(note for note in finding.notes if note.kind not in told)
        return replace(finding, notes=(*notes, *options.advice))
    if finding.root_cause or any(note.kind in (NoteKind.REPAIR, NoteKind.UNCHECKED_FIX) for note in finding.notes):
        return finding
    return finding.with_notes(options.advice)


def _rank_by_delivery(proposal: Proposal) -> tuple[bool, ...]:
    """What only delivery shows. A fix with no values to set is one that the user has made in their chart already."""
    return proposal.is_suggestion, proposal.delivery.values != {}, proposal.is_last_resort


def _would_a_new_node_help(findings: Sequence[Finding]) -> bool:
    return any(verdict.helps for finding in findings for verdict in finding.pool_verdicts)
