"""What room a node of each pool would have, and which add-ons would not fit."""

from contextlib import nullcontext

from unpend.commands.fixing import Fixing
from unpend.commands.loading import ProgressFactory, Question, Scene, load_scenes
from unpend.diagnosis import report_warnings
from unpend.diagnosis.dispatch import diagnose_target
from unpend.diagnosis.unscheduled.add_ons import explain_unschedulable_add_on, is_add_on
from unpend.report.results.pools import ModuleVersionResult, PoolsResult
from unpend.report.results.why import WhyResult
from unpend.text.english import format_list


def pools(question: Question, progress: ProgressFactory = nullcontext) -> PoolsResult:
    return PoolsResult([_variant(question, scene) for scene in load_scenes(question, progress, as_defined=True)])


def _variant(question: Question, scene: Scene) -> ModuleVersionResult:
    setting = scene.setting
    # Add-ons live in namespaces of their own, whichever was asked about.
    found = [one for one in diagnose_target(setting, scene.target._replace(namespace=None)).findings if one.stuck]
    waiting = [one for one in found if one.entry.verdict in ("unschedulable", "provisioning", "unknown")]
    add_ons = [one for one in waiting if is_add_on(setting, one)]
    for one in add_ons:
        explain_unschedulable_add_on(setting, one)
    proposals = Fixing(question, scene).attach(add_ons)
    warnings = list(report_warnings.list_report_warnings(setting, scene.target, []))
    cautious = scene.cautious.cluster
    if tight := cautious.assigned_pods.free_resources.nodes_short_of(
        "memory", 0
    ) & ~setting.cluster.assigned_pods.free_resources.nodes_short_of("memory", 0):
        names = format_list(cautious.nodes.names_of(tight), 3)
        warnings.append(f"The pods on {names} fit only if nearly all the advertised memory is there. Often it is not.")
    report = WhyResult(
        setting,
        scene.target,
        add_ons,
        warnings,
        [],
        None,
        proposals,
        scene.api,
        question.source_flags(),
        supports_apply=False,
    )
    return ModuleVersionResult(
        report, [one for one in waiting if one not in add_ons and scene.target.includes(setting.cluster, one.subject)]
    )
