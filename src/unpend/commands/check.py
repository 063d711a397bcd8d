"""Whether all of an input would start, if it were applied."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from unpend.agents import descriptions, operators
from unpend.cluster.cluster import Cluster
from unpend.commands import check_inputs
from unpend.commands.check_inputs import InputManifest
from unpend.commands.fixing import Fixing
from unpend.commands.loading import ProgressFactory, Question, Scene, load_scene
from unpend.delivery import unapplied
from unpend.diagnosis import report_warnings
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.setting import Setting
from unpend.errors import InputError
from unpend.fixes.proposal import Proposal
from unpend.forecasts import applied_objects
from unpend.forecasts.cluster_after import ClusterAfter
from unpend.forecasts.forecast import FEW_ORDERS_WARNING, Forecast, WorkloadEntry
from unpend.model.documents import from_document
from unpend.model.fixes import reference_to
from unpend.model.meta import ApiObject, ObjectMeta
from unpend.model.objects.pods import PodSpec
from unpend.model.objects.storage import DEFAULT_CLASS_ANNOTATION, StorageClass
from unpend.model.objects.workloads import CronJob
from unpend.model.patches import value_at
from unpend.report.forecast_documents import Unchecked
from unpend.report.results.forecasts import CheckResult, WorkloadResult
from unpend.simulation.admission.errors import AdmissionError, MissingClassError
from unpend.simulation.controllers.start_states import MAX_SIMULATED_REPLICAS
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.state import RolloutState
from unpend.sources.operator_profiles import parse_config_map_value, read_operator_profiles

_WEBHOOKS = "Admission webhooks and policies are not simulated: a sidecar that one adds is counted only in an update."
_ANY_STORAGE = "Pool definitions do not tell of storage, so every claim is taken to get its volume."


class CheckOptions(NamedTuple):
    # Flags for helm, such as --set=replicas=2.
    helm_set_flags: tuple[str, ...] = ()
    at_max_replicas: bool = False


def check(question: Question, given: CheckOptions, progress: ProgressFactory = nullcontext) -> CheckResult:
    places, items, values = question.places, check_inputs.read_input_files(question.places), dict[str, Any]()
    scene = load_scene(replace(question, all_namespaces=True, with_scalers=True), progress)
    setting = scene.cautious
    namespace = question.namespace or (scene.api.namespace if scene.api else "default")
    release = places.release or _release_name(places.chart or "")
    if places.chart:
        values = unapplied.load_values_with_flags(places.values, given.helm_set_flags)
        items += check_inputs.render_input_chart(places, values, release, namespace, setting.cluster.kube_version)
    if not items:
        raise InputError("the input holds no Kubernetes objects")
    # Of two copies of an object, the later one counts, as with kubectl.
    decoded = {
        (one.kind, one.namespace, one.name): (one, item) for item in items if (one := item.decode_object(namespace))
    }
    where, objects = dict(decoded.values()), [one for one, _ in decoded.values()]
    cluster = applied_objects.with_non_workload_objects(
        _with_any_storage(setting.cluster, items) if setting.imagined else setting.cluster, objects
    )
    batches = {
        _batch(cluster, one, where[one], at_max=given.at_max_replicas): where[one]
        for one in applied_objects.list_top_level_workloads(objects)
    }
    forecast = Forecast(
        setting, cluster.with_objects(one for one in objects if isinstance(one, CronJob)), list(batches)
    )
    entries = {batch: _entry(forecast, batch, item, cluster) for batch, item in batches.items()}
    short = [batch for batch, entry in entries.items() if entry.placed < entry.wanted]
    after = ClusterAfter(forecast.likeliest_run)
    found = {batch: after.diagnose(batch) for batch in short}
    failing = [batch for batch in short if entries[batch].outcome == "no"]
    route = unapplied.UnappliedInput(places, release, namespace, values)
    proposals = _fixes(question, scene, forecast, failing, route)
    sections = [
        WorkloadResult.from_findings(entry, found.get(batch, []), *proposals.get(batch, ([], [])))
        for batch, entry in entries.items()
    ]
    sections += _agents(question, scene, after, where)
    unchecked = [Unchecked(one.kind, one.name, *one.location) for one in items if one.may_make_pods]
    warnings = [
        *report_warnings.list_report_warnings(setting, scene.target, []),
        *_warnings(setting, forecast, unchecked),
    ]
    landing = {one.entry.namespace for one in sections}
    return CheckResult(
        after.setting, landing.pop() if len(landing) == 1 else namespace, sections, unchecked, warnings, [_WEBHOOKS]
    )


def _release_name(chart: str) -> str:
    name = Path(chart).resolve().name if chart.startswith(".") else chart.rstrip("/").rpartition("/")[2]
    return re.sub(r"[^a-z0-9]+", "-", re.sub(r"(-v?[0-9].*\.tgz|:.*)$", "", name).lower()).strip("-")[:53] or "release"


def _with_any_storage(cluster: Cluster, items: list[InputManifest]) -> Cluster:
    named = set(re.findall(rb'"storageClassName":"([^"]+)"', msgspec.json.encode([one.manifest for one in items])))
    default = {DEFAULT_CLASS_ANNOTATION: "true"}
    classes = [
        ObjectMeta("default", annotations=default),
        *(ObjectMeta(name.decode()) for name in named - {b"default"}),
    ]
    return cluster.with_objects(
        StorageClass(one, provisioner="any", volume_binding_mode="WaitForFirstConsumer") for one in classes
    )


def _batch(cluster: Cluster, written: Any, item: InputManifest, *, at_max: bool) -> ReplicaGroup:  # noqa: ANN401
    path = {"Pod": (), "CronJob": ("spec", "jobTemplate", "spec", "template")}.get(written.kind, ("spec", "template"))
    try:
        if not from_document(value_at(item.manifest, (*path, "spec")) or {}, PodSpec).containers:
            raise InputError(
                f"{item.location}: {written.kind} {written.name} has no containers; is it a patch? Then use -k"
            )
        stated = value_at(item.manifest, ("spec", "replicas")) is not None
        return applied_objects.build_replica_group(cluster, written, sets_replicas=stated, at_max=at_max)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{item.location}: {written.kind} {written.name}: its pod template is not valid: {error}"
        ) from None
    except AdmissionError as error:
        refusal = error

    def refuse(_cluster: Cluster) -> RolloutState:
        raise refusal

    return ReplicaGroup(
        kind=written.kind,
        namespace=written.namespace,
        name=written.name,
        wanted=len(cluster.nodes),
        build_start_state=refuse,
        subject=written,
    )


def _entry(forecast: Forecast, batch: ReplicaGroup, item: InputManifest, cluster: Cluster) -> WorkloadEntry:
    entry, refusal = (
        replace(forecast.build_entry(batch), file=item.location.file, line=item.location.line),
        forecast.likeliest_run.admission_errors.get(batch),
    )
    unseen = cluster.why_unread_or_omitted(refusal.kind) if isinstance(refusal, MissingClassError) else None
    if unseen or (refusal and batch.wanted > MAX_SIMULATED_REPLICAS):
        return replace(entry, outcome="unknown", summary=f"It cannot be checked, because {unseen or refusal}.")
    return entry


def _fixes(
    question: Question,
    scene: Scene,
    forecast: Forecast,
    failing: list[ReplicaGroup],
    route: unapplied.UnappliedInput,
) -> dict[ReplicaGroup, tuple[list[Proposal], list[str]]]:
    """Searched for with none of the workload's new pods placed, since the fix comes before the first of them."""
    if not failing:
        return {}
    before = ClusterAfter(forecast.likeliest_run, undone=failing)
    found = {batch: before.diagnose(batch) for batch in failing}
    for one in (one for findings in found.values() for one in findings if one.entry.verdict in ("fits", "preempts")):
        one.entry.verdict = "unschedulable"
    fixing = Fixing(
        question,
        scene._replace(cautious=before.setting, operators=[]),
        lambda one: route.deliver_fix(one, before, question.access),
    )
    advised = {one: len(one.entry.advice) for findings in found.values() for one in findings}
    proposals = fixing.attach(list(advised))
    firsts = {batch: findings[0] for batch, findings in found.items() if findings}
    return {batch: (proposals.get(one, []), one.entry.advice[advised[one] :]) for batch, one in firsts.items()}


def _agents(
    question: Question, scene: Scene, after: ClusterAfter, where: dict[ApiObject, InputManifest]
) -> Iterator[WorkloadResult]:
    """The pods that an operator of the input would make."""
    setting = after.setting
    places = {(one.kind, one.namespace, one.name): item.location for one, item in where.items()}
    found = operators.find_operators(setting.cluster, read_operator_profiles(question.profiles), parse_config_map_value)
    own = [one for one in found if (one.workload.kind, one.namespace, one.workload.name) in places]
    fixing = Fixing(question, scene._replace(cautious=setting, operators=own))
    for agent in fixing.per_node:
        coverage, place = fixing.coverage(agent), places[agent.owner.kind, agent.namespace, agent.owner.name]
        covered = coverage.covered.bit_count()
        entry = WorkloadEntry(
            kind=agent.kind,
            namespace=agent.namespace,
            name=agent.name,
            wanted=covered + (coverage.fixable | coverage.unknown).bit_count(),
            placed=covered,
            outcome="no" if coverage.fixable else "unknown" if coverage.unknown else "fits",
            fewest=covered,
            most=covered,
            summary=descriptions.summarize_coverage(coverage) if coverage.unknown and not coverage.fixable else "",
            file=place.file,
            line=place.line,
        )
        findings: list[Finding] = [fixing.gap_finding(agent)] if coverage.fixable else []
        proposals = fixing.attach(findings)[findings[0]] if findings else []
        if after.is_new(reference_to(agent.owner)):
            proposals = list(map(unapplied.to_install_values, proposals))
        yield WorkloadResult.from_findings(entry, findings, proposals, [])


def _warnings(setting: Setting, forecast: Forecast, unchecked: list[Unchecked]) -> Iterator[str]:
    if setting.imagined and any(
        pod.claim_names for state in forecast.likeliest_run.states.values() for pod, _ in state.placements
    ):
        yield _ANY_STORAGE
    if forecast.cut_short:
        yield FEW_ORDERS_WARNING
    for one in unchecked:
        yield f"{check_inputs.ManifestLocation(one.file, one.line)}: {one.kind} {one.name} may make pods, and was not checked."
