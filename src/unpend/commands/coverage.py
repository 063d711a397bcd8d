"""Answers `coverage`: which nodes each per-node agent misses, and why."""

from unpend.agents import descriptions
from unpend.agents.agent_types import Agent, OperatorAgent
from unpend.agents.operators import find_operators
from unpend.commands.fix_finder import FixFinder
from unpend.commands.query import Query, start_question, with_conservative_sizes
from unpend.diagnosis import targets
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.report_warnings import list_report_warnings
from unpend.diagnosis.unscheduled.autoscaling import with_autoscaling
from unpend.diagnosis.unscheduled.unscheduled_pods import diagnose_unscheduled_pod
from unpend.diagnosis.visibility import explain_unseen_pods
from unpend.errors import ClusterError, InputError
from unpend.fixes.propose import FixOptions
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet
from unpend.report.results.coverage import AgentResult, CoverageResult
from unpend.sources.operator_profiles import parse_config_map_value
from unpend.text.notes import Note, NoteKind
from unpend.view import ClusterView


def coverage(view: ClusterView, query: Query) -> CoverageResult:
    """Judges each DaemonSet and known agent of the query on every node, and lists the fixes for its gaps."""
    query = query.with_default_namespace(view)._replace(all_fixes=True)
    view = start_question(view, query)
    cluster, target = view.cluster, query.target
    if cluster.why_nodes_unknown:
        error = ClusterError if view.origin.is_live else InputError
        raise error(f"coverage needs the nodes, but {cluster.why_nodes_unknown}")
    operators = find_operators(cluster, view.operator_profiles, parse_config_map_value)
    finder = FixFinder(with_conservative_sizes(view), query, operators)
    if target.name and not finder.gaps.agents:
        raise targets.make_no_agent_error(cluster, target, live=view.origin.is_live)

    incomplete_reason = None
    if not target.name:
        incomplete_reason = (
            cluster.why_unread(DaemonSet, target.namespace)
            or descriptions.explain_unread_daemon_sets(cluster, target.namespace)
            or explain_unseen_pods(cluster, target.namespace)
        )
    warnings = list_report_warnings(view, target.namespace, told=incomplete_reason)
    for text, rule in zip(query.ignored_gaps, finder.gaps.ignore_rules, strict=True):
        if not rule.nodes:
            warnings.append(f"--ignore {text} matches no node here.")
        elif not any(map(rule.applies_to, finder.gaps.agents)):
            warnings.append(f"--ignore {text} matches no agent here.")
    agents = [_examine_agent(view, finder, agent) for agent in finder.gaps.agents]
    return CoverageResult(view, target, agents, warnings, incomplete_reason)


def _examine_agent(view: ClusterView, finder: FixFinder, agent: Agent) -> AgentResult:
    agent_coverage = finder.gaps.coverage_of(agent)
    waiting, options = [], FixOptions([], [])
    if agent_coverage.blocked:
        waiting = _diagnose_waiting_pods(view, agent)
        options = finder.find_gap_fixes(agent, waiting)
    notes = _advise_on_autoscaler(view, waiting)
    if isinstance(agent, OperatorAgent):
        notes += descriptions.advise_on_waiting_jobs(view, agent)
    notes += [*options.advice, *descriptions.advise_on_gaps(agent_coverage)]
    return AgentResult(agent_coverage, options.proposals, list(dict.fromkeys(notes)))


def _diagnose_waiting_pods(view: ClusterView, agent: Agent) -> list[Finding]:
    findings = []
    for pod in agent.pods:
        if not pod.is_waiting_for_scheduler:
            continue
        if result := view.scheduler.schedule(pod):
            findings.append(diagnose_unscheduled_pod(view, result))
    return findings


def _advise_on_autoscaler(view: ClusterView, waiting: list[Finding]) -> list[Note]:
    """Each pod of an agent is tied to its node, so the answer for the first holds for them all."""
    if not waiting or not isinstance(waiting[0].subject, Pod):
        return []
    finding = with_autoscaling(view, waiting[0].subject, waiting[0])
    return [note for note in finding.notes if note.kind is NoteKind.AUTOSCALER]
