"""Gives findings and agents their fixes, from the search that suits each.

There are two searches. `fixes` is for pods that wait for a node or cannot be created. `agents.gap_fixes` is for a
per-node agent that misses some nodes, whether or not it has a pod there to show for it. `agents` is imported late,
since most questions have nothing to do with one.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from unpend.agents.operators import Operator, may_come_from_resource
from unpend.commands.fix_delivery import DeliverFunction, FixDelivery
from unpend.commands.query import Query
from unpend.diagnosis.findings import Finding, Verdict
from unpend.fixes.moves.rollouts import is_blocked_by_own_rollout
from unpend.fixes.propose import FixOptions, propose_fixes
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Job, PodController
from unpend.report.results.why import PodResult
from unpend.simulation.controllers.fix_target import FixTarget, find_top_workload
from unpend.text.notes import NoteKind
from unpend.view import ClusterView

if TYPE_CHECKING:
    from unpend.agents.agent_types import Agent
    from unpend.commands.agent_gaps import AgentGaps

# The verdicts that a change of the cluster can turn.
FIXABLE_VERDICTS: tuple[Verdict, ...] = ("unschedulable", "not-created")
# Those whose cause no simulation shows: the pods have a node and fail there, or a webhook or a policy refuses them.
_FAILING_VERDICTS: tuple[Verdict, ...] = ("starting", "crashing", "unready", "failed", "not-created")


class FixFinder:
    """Lives for one question."""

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
        self._operators = operators
        self._has_own_delivery = deliver is not None
        self._pod_groups: dict[Pod, FixTarget] = {}
        self._delivery = FixDelivery(view, query.config_files, self.gaps if operators else None, deliver)

    @cached_property
    def gaps(self) -> "AgentGaps":
        from unpend.commands.agent_gaps import AgentGaps

        return AgentGaps(self._view, self._query, self._operators)

    def add_fixes(self, findings: Sequence[Finding]) -> list[PodResult]:
        """Pairs each finding with its fixes, and adds what the search and the operator's profile have to say."""
        options = self.find_options(findings)
        unhelped = [finding for finding in findings if finding not in options or not options[finding].proposals]
        options |= self._find_options_for_failures(unhelped)
        results = []
        for finding in findings:
            found = options.get(finding, FixOptions([], []))
            noted = self.gaps.with_operator_notes(finding) if self._operators else finding
            results.append(PodResult(_with_advice(noted, found), found.proposals))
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
        for alike, found in propose_for_failing_pods(self._view, failing, all_fixes=self._query.all_fixes):
            options.update(dict.fromkeys(alike, self._keep_wanted(self._delivery.deliver_all(found))))
        return options

    def _keep_wanted(self, options: FixOptions) -> FixOptions:
        """`why` gives only the best fix and the best suggestion."""
        if self._query.all_fixes:
            return options
        fixes = [proposal for proposal in options.proposals if not proposal.is_suggestion]
        suggestions = [proposal for proposal in options.proposals if proposal.is_suggestion]
        return options._replace(proposals=fixes[:1] + suggestions[:1])

    def find_gap_fixes(self, agent: "Agent", waiting: Sequence[Finding] = ()) -> FixOptions:
        """If one workload's pods are waiting at every gap, the fuller search for waiting pods serves."""
        from unpend.agents import gap_fixes, operator_fixes
        from unpend.agents.agent_types import OperatorAgent, intended_node_of
        from unpend.delivery.operators.deliver import deliver_operator_fix

        coverage = self.gaps.coverage_of(agent)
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
        return self._delivery.deliver_all(gap_fixes.propose_gap_fixes(coverage))

    def _search_workloads(
        self, findings: Sequence[Finding], verdicts: Collection[Verdict]
    ) -> Iterator[tuple[list[Finding], FixOptions]]:
        findings_by_workload: dict[ApiObject, list[Finding]] = {}
        targets: list[FixTarget] = []
        for finding in findings:
            if finding.verdict not in verdicts and not is_blocked_by_own_rollout(self._cluster, finding):
                continue
            if self._is_gap(finding) or not isinstance(finding.subject, Pod | PodController):
                continue
            target = self._choose_target(finding.subject)
            if target.subject not in findings_by_workload:
                targets.append(target)
                self._limit_requests(target)
            findings_by_workload.setdefault(target.subject, []).append(finding)
        helped = {target for target in targets if _would_a_new_node_help(findings_by_workload[target.subject])}
        options = propose_fixes(self._view, targets, all_fixes=self._query.all_fixes, helped_by_new_nodes=helped)
        for target in targets:
            delivered = self._delivery.deliver_all(options[target])
            if not self._query.all_fixes and delivered.proposals and delivered.proposals[0].is_last_resort:
                # Only delivery shows that an operator has no field for the best fix, so the others are needed too.
                others = propose_fixes(self._view, [target], all_fixes=True, helped_by_new_nodes=helped)
                delivered = self._delivery.deliver_all(others[target])
            yield findings_by_workload[target.subject], delivered

    def _choose_target(self, subject: Pod | PodController) -> FixTarget:
        workload = find_top_workload(self._cluster, subject)
        if isinstance(workload, Job) and workload.controller:
            from unpend.simulation.controllers.cron_jobs import find_newest_of_pile

            workload = find_newest_of_pile(self._cluster, workload)
        return self._find_pod_group(workload) or FixTarget(self._cluster, workload)

    def _find_pod_group(self, pod: Pod | PodController) -> FixTarget | None:
        """Only the usual delivery makes the change in a resource, where it reaches the pod's siblings."""
        if not isinstance(pod, Pod) or not pod.is_waiting_for_scheduler or self._has_own_delivery:
            return None
        if pod not in self._pod_groups and may_come_from_resource(self._cluster, pod, self._view.operator_profiles):
            from unpend.commands.pod_groups import group_waiting_siblings

            self._pod_groups |= group_waiting_siblings(self._view, pod)
        return self._pod_groups.get(pod)

    def _limit_requests(self, target: FixTarget) -> None:
        """One setting shapes the pods of an operator's agent for all nodes."""
        if self._operators and (agent := self.gaps.find_per_node_creator(target.subject)):
            from unpend.agents.gap_fixes import find_request_limits

            target.max_requests = find_request_limits(self.gaps.coverage_of(agent))

    def _is_gap(self, finding: Finding) -> bool:
        return bool(self._operators or self._query.target.name) and self.gaps.is_gap(finding)

    def _search_agents(self, findings: Sequence[Finding]) -> Iterator[tuple[list[Finding], FixOptions]]:
        if not any(finding.verdict == "refused" or self._is_gap(finding) for finding in findings):
            return
        for agent, agent_findings in self.gaps.group_by_agent(findings).items():
            options = self.find_gap_fixes(agent)
            advice = [*self.gaps.advise_on_extent(agent, agent_findings[0]), *options.advice]
            yield agent_findings, options._replace(advice=advice)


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


def _would_a_new_node_help(findings: Sequence[Finding]) -> bool:
    return any(verdict.helps for finding in findings for verdict in finding.pool_verdicts)
