"""Which nodes a per-node agent misses, and why."""

from collections.abc import Iterator
from contextlib import nullcontext

from unpend.agents import descriptions
from unpend.agents.agent_types import Agent, OperatorAgent
from unpend.commands.fixing import Fixing
from unpend.commands.loading import ProgressFactory, Question, load_scene
from unpend.diagnosis import report_warnings, targets
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.unscheduled import unscheduled_pods
from unpend.errors import ClusterError, InputError
from unpend.fixes.propose import FixOptions
from unpend.model.objects.workloads import DaemonSet
from unpend.report.agent_entries import build_agent_entry
from unpend.report.results.coverage import AgentResult, CoverageResult


def coverage(question: Question, progress: ProgressFactory = nullcontext) -> CoverageResult:
    scene = load_scene(question, progress)
    setting, target, cluster = scene.setting, scene.target, scene.setting.cluster
    if cluster.why_nodes_unknown:
        raise (ClusterError if setting.live else InputError)(
            f"coverage needs the nodes, but {cluster.why_nodes_unknown}"
        )
    fixing = Fixing(question, scene)
    if target.name and not fixing.agents:
        raise targets.make_no_agent_error(cluster, target, live=setting.live)
    warnings = list(report_warnings.list_report_warnings(setting, target, []))
    warnings += [
        f"--ignore {text} matches no {'node' if not one.nodes else 'agent'} here."
        for text, one in zip(question.ignored, fixing.accepted, strict=True)
        if not one.nodes or not any(map(one.applies_to, fixing.agents))
    ]
    unseen = cluster.why_unread(DaemonSet, target.namespace) or descriptions.explain_unread_daemon_sets(
        cluster, target.namespace
    )
    reports = [_report(setting, fixing, agent) for agent in fixing.agents]
    return CoverageResult(setting, target, reports, warnings, None if target.name else unseen, question.source_flags())


def _report(setting: Setting, fixing: Fixing, agent: Agent) -> AgentResult:
    found = fixing.coverage(agent)
    waiting = list(_waiting(setting, agent)) if found.blocked else []
    outlook = fixing.for_gaps(agent, waiting) if found.blocked else FixOptions([], [], [])
    said = [line for one in waiting for line in one.entry.advice if line.startswith("The autoscaler")]
    advice = [
        *said,
        *(descriptions.advise_on_waiting_jobs(setting, agent) if isinstance(agent, OperatorAgent) else ()),
        *outlook.advice,
    ]
    entry = build_agent_entry(
        found, [one.fix for one in outlook.proposals], [*advice, *descriptions.advise_on_gaps(found)]
    )
    return AgentResult(entry, found, outlook.proposals)


def _waiting(setting: Setting, agent: Agent) -> Iterator[Finding]:
    for pod in agent.pods:
        unplaced = not (pod.spec.node_name or pod.spec.scheduling_gates or pod.is_finished or pod.is_terminating)
        if unplaced and (judgement := setting.judge(pod)):
            yield unscheduled_pods.diagnose_unscheduled_pod(setting, judgement)
