"""What room a node of each pool would have, and which add-ons would not fit."""

from contextlib import nullcontext

from unpend.diagnosis import caveats
from unpend.diagnosis.add_ons import explain, is_add_on
from unpend.diagnosis.survey import survey
from unpend.diagnosis.words import listing
from unpend.questions.fixing import Fixing
from unpend.questions.question import Question, Scene, Watcher, scenes_of
from unpend.report.pools import PoolsReport, Variant
from unpend.report.reports import Report


def pools(question: Question, progress: Watcher = nullcontext) -> PoolsReport:
    return PoolsReport([_variant(question, scene) for scene in scenes_of(question, progress, as_defined=True)])


def _variant(question: Question, scene: Scene) -> Variant:
    setting = scene.setting
    # Add-ons live in namespaces of their own, whichever was asked about.
    found = [one for one in survey(setting, scene.target._replace(namespace=None)).findings if one.stuck]
    waiting = [one for one in found if one.entry.verdict in ("unschedulable", "provisioning", "unknown")]
    add_ons = [one for one in waiting if is_add_on(setting, one)]
    for one in add_ons:
        explain(setting, one)
    proposals = Fixing(question, scene).attach(add_ons)
    warnings = list(caveats.warnings(setting, scene.target, []))
    cautious = scene.cautious.cluster
    if tight := cautious.residents.room.short_of("memory", 0) & ~setting.cluster.residents.room.short_of("memory", 0):
        names = listing(cautious.nodes.names(tight), 3)
        warnings.append(f"The pods on {names} fit only if nearly all the advertised memory is there. Often it is not.")
    report = Report(
        setting, scene.target, add_ons, warnings, [], None, proposals, scene.api, question.source_flags(), applies=False
    )
    return Variant(
        report, [one for one in waiting if one not in add_ons and scene.target.covers(setting.cluster, one.subject)]
    )
