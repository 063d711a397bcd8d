"""Why a pod is not running, and what would fix it."""

from contextlib import nullcontext

from unpend.diagnosis import caveats
from unpend.diagnosis.survey import diagnose_target
from unpend.questions.question import ProgressFactory, Question, load_scene
from unpend.report.reports import WhyResult


def why(question: Question, progress: ProgressFactory = nullcontext) -> WhyResult:
    scene = load_scene(question, progress)
    setting, target = scene.setting, scene.target
    findings, remark = diagnose_target(setting, target)
    proposals, notes = {}, []
    if findings or scene.operators or target.name:
        from unpend.questions.fixing import Fixing

        fixing = Fixing(question, scene)
        findings = [*fixing.named_gaps(findings), *findings]
        proposals, notes = fixing.attach(findings), list(fixing.untraced_gaps(findings))
    warnings = list(caveats.list_report_warnings(setting, target, findings))
    return WhyResult(setting, target, findings, warnings, notes, remark, proposals, scene.api, question.source_flags())
