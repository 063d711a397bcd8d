"""Why a pod is not running, and what would fix it."""

from contextlib import nullcontext

from unpend.commands.loading import ProgressFactory, Question, load_scene
from unpend.diagnosis import report_warnings
from unpend.diagnosis.dispatch import diagnose_target
from unpend.report.results.why import WhyResult


def why(question: Question, progress: ProgressFactory = nullcontext) -> WhyResult:
    scene = load_scene(question, progress)
    setting, target = scene.setting, scene.target
    findings, remark = diagnose_target(setting, target)
    proposals, notes = {}, []
    if findings or scene.operators or target.name:
        from unpend.commands.fixing import Fixing

        fixing = Fixing(question, scene)
        findings = [*fixing.named_gaps(findings), *findings]
        proposals, notes = fixing.attach(findings), list(fixing.untraced_gaps(findings))
    warnings = list(report_warnings.list_report_warnings(setting, target, findings))
    return WhyResult(setting, target, findings, warnings, notes, remark, proposals, scene.api, question.source_flags())
