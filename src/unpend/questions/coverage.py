"""Which nodes a per-node agent misses, and why."""

from collections.abc import Iterator
from contextlib import nullcontext

from unpend.agents import remarks
from unpend.agents.agents import Agent, Profiled
from unpend.agents.entries import entry_of
from unpend.diagnosis import caveats, targets, unscheduled
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.setting import Setting
from unpend.errors import ClusterError, InputError
from unpend.fixes.propose import Outlook
from unpend.model.workloads import DaemonSet
from unpend.questions.fixing import Fixing
from unpend.questions.question import Question, Watcher, scene_of
from unpend.report.coverage import AgentReport, CoverageReport


def coverage(question: Question, progress: Watcher = nullcontext) -> CoverageReport:
    scene = scene_of(question, progress)
    setting, target, cluster = scene.setting, scene.target, scene.setting.cluster
    if cluster.nodes_unseen:
        raise (ClusterError if setting.live else InputError)(f"coverage needs the nodes, but {cluster.nodes_unseen}")
    fixing = Fixing(question, scene)
    if target.name and not fixing.agents:
        raise targets.no_agent(cluster, target, live=setting.live)
    warnings = list(caveats.warnings(setting, target, []))
    warnings += [
        f"--ignore {text} matches no {'node' if not one.nodes else 'agent'} here."
        for text, one in zip(question.ignored, fixing.accepted, strict=True)
        if not one.nodes or not any(map(one.is_for, fixing.agents))
    ]
    unseen = cluster.gap(DaemonSet, target.namespace) or remarks.daemon_sets_left_out(cluster, target.namespace)
    reports = [_report(setting, fixing, agent) for agent in fixing.agents]
    return CoverageReport(setting, target, reports, warnings, None if target.name else unseen, question.source_flags())


def _report(setting: Setting, fixing: Fixing, agent: Agent) -> AgentReport:
    found = fixing.coverage(agent)
    waiting = list(_waiting(setting, agent)) if found.blocked else []
    outlook = fixing.for_gaps(agent, waiting) if found.blocked else Outlook([], [], [])
    said = [line for one in waiting for line in one.entry.advice if line.startswith("The autoscaler")]
    advice = [*said, *(remarks.about_jobs(setting, agent) if isinstance(agent, Profiled) else ()), *outlook.advice]
    entry = entry_of(found, [one.fix for one in outlook.proposals], [*advice, *remarks.advice(found)])
    return AgentReport(entry, found, outlook.proposals)


def _waiting(setting: Setting, agent: Agent) -> Iterator[Finding]:
    for pod in agent.pods:
        unplaced = not (pod.spec.node_name or pod.spec.scheduling_gates or pod.finished or pod.terminating)
        if unplaced and (judgement := setting.judge(pod)):
            yield unscheduled.diagnose(setting, judgement)
