"""Whether all of an input would start, if it were applied."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from unpend.admission.refusals import MissingClassError, RefusedError
from unpend.admission.rollouts import State
from unpend.agents import operators, remarks
from unpend.delivery import input_routes
from unpend.diagnosis import caveats
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.setting import Setting
from unpend.errors import InputError
from unpend.fixes.beginnings import MOST_PODS
from unpend.fixes.proposals import Proposal
from unpend.forecasts import arrivals
from unpend.forecasts.aftermath import Aftermath
from unpend.forecasts.batches import Batch
from unpend.forecasts.forecast import CUT_SHORT, Forecast, WorkloadEntry
from unpend.model.changes import reference
from unpend.model.cluster import Cluster
from unpend.model.documents import typed
from unpend.model.meta import Metadata, Object
from unpend.model.patches import value_at
from unpend.model.pods import PodSpec
from unpend.model.storage import DEFAULT_CLASS, StorageClass
from unpend.model.workloads import CronJob
from unpend.questions import inputs
from unpend.questions.fixing import Fixing
from unpend.questions.inputs import Item
from unpend.questions.question import Question, Scene, Watcher, scene_of
from unpend.report.forecast_documents import Unchecked
from unpend.report.forecasts import CheckReport, Section
from unpend.sources.agent_profiles import parse_setting, read_profiles

_WEBHOOKS = "Admission webhooks and policies are not simulated: a sidecar that one adds is counted only in an update."
_ANY_STORAGE = "Pool definitions do not tell of storage, so every claim is taken to get its volume."


class Input(NamedTuple):
    # Flags for helm, such as --set=replicas=2.
    settings: tuple[str, ...] = ()
    at_max: bool = False


def check(question: Question, given: Input, progress: Watcher = nullcontext) -> CheckReport:
    places, items, values = question.places, inputs.from_files(question.places), dict[str, Any]()
    scene = scene_of(replace(question, all_namespaces=True, with_scalers=True), progress)
    setting = scene.cautious
    namespace = question.namespace or (scene.api.namespace if scene.api else "default")
    release = places.release or _release_name(places.chart or "")
    if places.chart:
        values = input_routes.merged_values(places.values, given.settings)
        items += inputs.from_chart(places, values, release, namespace, setting.cluster.release)
    if not items:
        raise InputError("the input holds no Kubernetes objects")
    # Of two copies of an object, the later one counts, as with kubectl.
    decoded = {(one.kind, one.namespace, one.name): (one, item) for item in items if (one := item.decoded(namespace))}
    where, objects = dict(decoded.values()), [one for one, _ in decoded.values()]
    cluster = arrivals.with_settings(
        _with_any_storage(setting.cluster, items) if setting.imagined else setting.cluster, objects
    )
    batches = {
        _batch(cluster, one, where[one], at_max=given.at_max): where[one] for one in arrivals.pod_makers(objects)
    }
    forecast = Forecast(
        setting, cluster.with_objects(one for one in objects if isinstance(one, CronJob)), list(batches)
    )
    entries = {batch: _entry(forecast, batch, item, cluster) for batch, item in batches.items()}
    short = [batch for batch, entry in entries.items() if entry.placed < entry.wanted]
    after = Aftermath(forecast.main)
    found = {batch: after.findings(batch) for batch in short}
    failing = [batch for batch in short if entries[batch].outcome == "no"]
    route = input_routes.Route(places, release, namespace, values)
    proposals = _fixes(question, scene, forecast, failing, route)
    sections = [
        Section.of(entry, found.get(batch, []), *proposals.get(batch, ([], []))) for batch, entry in entries.items()
    ]
    sections += _agents(question, scene, after, where)
    unchecked = [Unchecked(one.kind, one.name, *one.place) for one in items if one.may_make_pods]
    warnings = [*caveats.warnings(setting, scene.target, []), *_warnings(setting, forecast, unchecked)]
    landing = {one.entry.namespace for one in sections}
    return CheckReport(
        after.setting, landing.pop() if len(landing) == 1 else namespace, sections, unchecked, warnings, [_WEBHOOKS]
    )


def _release_name(chart: str) -> str:
    name = Path(chart).resolve().name if chart.startswith(".") else chart.rstrip("/").rpartition("/")[2]
    return re.sub(r"[^a-z0-9]+", "-", re.sub(r"(-v?[0-9].*\.tgz|:.*)$", "", name).lower()).strip("-")[:53] or "release"


def _with_any_storage(cluster: Cluster, items: list[Item]) -> Cluster:
    named = set(re.findall(rb'"storageClassName":"([^"]+)"', msgspec.json.encode([one.manifest for one in items])))
    default = {DEFAULT_CLASS: "true"}
    classes = [Metadata("default", annotations=default), *(Metadata(name.decode()) for name in named - {b"default"})]
    return cluster.with_objects(
        StorageClass(one, provisioner="any", volume_binding_mode="WaitForFirstConsumer") for one in classes
    )


def _batch(cluster: Cluster, written: Any, item: Item, *, at_max: bool) -> Batch:  # noqa: ANN401
    path = {"Pod": (), "CronJob": ("spec", "jobTemplate", "spec", "template")}.get(written.kind, ("spec", "template"))
    try:
        if not typed(value_at(item.manifest, (*path, "spec")) or {}, PodSpec).containers:
            raise InputError(
                f"{item.place}: {written.kind} {written.name} has no containers; is it a patch? Then use -k"
            )
        stated = value_at(item.manifest, ("spec", "replicas")) is not None
        return arrivals.batch_of(cluster, written, sets_replicas=stated, at_max=at_max)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{item.place}: {written.kind} {written.name}: its pod template is not valid: {error}"
        ) from None
    except RefusedError as error:
        refusal = error

    def refuse(_cluster: Cluster) -> State:
        raise refusal

    return Batch(
        kind=written.kind,
        namespace=written.namespace,
        name=written.name,
        wanted=len(cluster.nodes),
        begin=refuse,
        subject=written,
    )


def _entry(forecast: Forecast, batch: Batch, item: Item, cluster: Cluster) -> WorkloadEntry:
    entry, refusal = (
        replace(forecast.entry(batch), file=item.place.file, line=item.place.line),
        forecast.main.refusals.get(batch),
    )
    unseen = cluster.unseen(refusal.kind) if isinstance(refusal, MissingClassError) else None
    if unseen or (refusal and batch.wanted > MOST_PODS):
        return replace(entry, outcome="unknown", summary=f"It cannot be checked, because {unseen or refusal}.")
    return entry


def _fixes(
    question: Question, scene: Scene, forecast: Forecast, failing: list[Batch], route: input_routes.Route
) -> dict[Batch, tuple[list[Proposal], list[str]]]:
    """Searched for with none of the workload's new pods placed, since the fix comes before the first of them."""
    if not failing:
        return {}
    before = Aftermath(forecast.main, undone=failing)
    found = {batch: before.findings(batch) for batch in failing}
    for one in (one for findings in found.values() for one in findings if one.entry.verdict in ("fits", "preempts")):
        one.entry.verdict = "unschedulable"
    fixing = Fixing(
        question,
        scene._replace(cautious=before.setting, operators=[]),
        lambda one: route.deliver(one, before, question.access),
    )
    advised = {one: len(one.entry.advice) for findings in found.values() for one in findings}
    proposals = fixing.attach(list(advised))
    firsts = {batch: findings[0] for batch, findings in found.items() if findings}
    return {batch: (proposals.get(one, []), one.entry.advice[advised[one] :]) for batch, one in firsts.items()}


def _agents(question: Question, scene: Scene, after: Aftermath, where: dict[Object, Item]) -> Iterator[Section]:
    """The pods that an operator of the input would make."""
    setting = after.setting
    places = {(one.kind, one.namespace, one.name): item.place for one, item in where.items()}
    found = operators.find(setting.cluster, read_profiles(question.profiles), parse_setting)
    own = [one for one in found if (one.subject.kind, one.namespace, one.subject.name) in places]
    fixing = Fixing(question, scene._replace(cautious=setting, operators=own))
    for agent in fixing.per_node:
        coverage, place = fixing.coverage(agent), places[agent.owner.kind, agent.namespace, agent.owner.name]
        covered = coverage.covered.bit_count()
        entry = WorkloadEntry(
            kind=agent.kind,
            namespace=agent.namespace,
            name=agent.name,
            wanted=covered + (coverage.mendable | coverage.unknown).bit_count(),
            placed=covered,
            outcome="no" if coverage.mendable else "unknown" if coverage.unknown else "fits",
            fewest=covered,
            most=covered,
            summary=remarks.summary(coverage) if coverage.unknown and not coverage.mendable else "",
            file=place.file,
            line=place.line,
        )
        findings: list[Finding] = [fixing.gap_finding(agent)] if coverage.mendable else []
        proposals = fixing.attach(findings)[findings[0]] if findings else []
        if after.is_new(reference(agent.owner)):
            proposals = list(map(input_routes.as_first_settings, proposals))
        yield Section.of(entry, findings, proposals, [])


def _warnings(setting: Setting, forecast: Forecast, unchecked: list[Unchecked]) -> Iterator[str]:
    if setting.imagined and any(
        pod.claim_names for state in forecast.main.states.values() for pod, _ in state.placements
    ):
        yield _ANY_STORAGE
    if forecast.cut_short:
        yield CUT_SHORT
    for one in unchecked:
        yield f"{inputs.Place(one.file, one.line)}: {one.kind} {one.name} may make pods, and was not checked."
