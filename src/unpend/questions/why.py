"""Why a pod is not running, and what would fix it."""

from contextlib import nullcontext

from unpend.diagnosis import caveats
from unpend.diagnosis.survey import survey
from unpend.questions.question import Question, Watcher, scene_of
from unpend.report.reports import Report


def why(question: Question, progress: Watcher = nullcontext) -> Report:
    scene = scene_of(question, progress)
    setting, target = scene.setting, scene.target
    findings, remark = survey(setting, target)
    proposals, notes = {}, []
    if findings or scene.operators or target.name:
        from unpend.questions.fixing import Fixing

        fixing = Fixing(question, scene)
        findings = [*fixing.named_gaps(findings), *findings]
        proposals, notes = fixing.attach(findings), list(fixing.untraced_gaps(findings))
    warnings = list(caveats.warnings(setting, target, findings))
    return Report(setting, target, findings, warnings, notes, remark, proposals, scene.api, question.source_flags())
