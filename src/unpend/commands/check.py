"""Answers `check`: whether all of an input would start, if it were applied."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from unpend.agents import descriptions
from unpend.agents.agent_types import OperatorAgent
from unpend.agents.operators import find_operators
from unpend.cluster.cluster import Cluster
from unpend.commands.fix_finder import FIXABLE_VERDICTS, FixFinder
from unpend.commands.query import Query, start_question, with_conservative_sizes
from unpend.delivery import unapplied
from unpend.diagnosis.not_created.refusal_advice import advise_on_object_quota
from unpend.diagnosis.report_warnings import list_report_warnings
from unpend.diagnosis.targets import QueryTarget
from unpend.diagnosis.visibility import explain_unread_kinds, explain_unseen_admission
from unpend.errors import InputError
from unpend.fixes.propose import FixOptions
from unpend.forecasts import applied_objects
from unpend.forecasts.cluster_after import ClusterAfter
from unpend.forecasts.forecast import FEW_ORDERS_WARNING, Forecast, WorkloadForecast, WorkloadOutcome
from unpend.forecasts.stranded import diagnose_group
from unpend.model.documents import from_document
from unpend.model.fixes import reference_to
from unpend.model.meta import ApiObject, Namespace, ObjectMeta
from unpend.model.objects.pods import Pod, PodSpec
from unpend.model.objects.storage import DEFAULT_CLASS_ANNOTATION, StorageClass
from unpend.model.objects.workloads import CronJob, PodController
from unpend.model.patches import value_at
from unpend.report.results.forecasts import CheckResult, UncheckedObject, WorkloadResult
from unpend.simulation.admission.errors import AdmissionError, MissingClassError, PodSecurityError
from unpend.simulation.admission.quotas import ObjectQuotaError
from unpend.simulation.controllers.workload_update import MAX_SIMULATED_REPLICAS
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.state import RolloutState
from unpend.sources.helm.releases import ChartInput, HelmRelease
from unpend.sources.helm.user_values import read_user_values
from unpend.sources.manifests.check_input import InputManifest, render_input_chart
from unpend.sources.operator_profiles import parse_config_map_value
from unpend.text.notes import Note
from unpend.view import ClusterView

_WEBHOOKS_NOTE = (
    "Admission webhooks and policies are not simulated: a sidecar that one adds is counted only in an update."
)
_ANY_STORAGE_WARNING = "Pool definitions do not tell of storage, so every claim is taken to get its volume."
_TEMPLATE_PATHS = {"Pod": (), "CronJob": ("spec", "jobTemplate", "spec", "template")}
_MAX_RELEASE_NAME_LENGTH = 53


class CheckOptions(NamedTuple):
    """What `check` takes besides the query, whose config files are its input."""

    # The objects of -f and -k. They are read before the cluster is, so that a mistake in one is reported at once.
    manifests: Sequence[InputManifest] = ()
    # Flags for helm, such as --set=replicas=2.
    helm_set_flags: tuple[str, ...] = ()
    at_max_replicas: bool = False


def check(view: ClusterView, query: Query, options: CheckOptions) -> CheckResult:
    """Places all the input's workloads together. The query's namespace is for the objects that name none."""
    namespace = query.target.namespace or view.origin.default_namespace
    query = query._replace(target=query.target._replace(namespace=None))
    view = with_conservative_sizes(start_question(view, query))
    chart_input, manifests = _complete_input(view, query, options, namespace)
    manifest_of = _decode_objects(manifests, namespace)
    objects = list(manifest_of)

    cluster = _with_any_storage(view.cluster, manifests) if view.origin.kind == "definitions" else view.cluster
    cluster = applied_objects.with_non_workload_objects(cluster, objects)
    groups = {
        _build_group(cluster, workload, manifest_of[workload], at_max=options.at_max_replicas): manifest_of[workload]
        for workload in applied_objects.list_top_level_workloads(objects)
    }
    cron_jobs = [item for item in objects if isinstance(item, CronJob)]
    forecast = Forecast(view, cluster.with_objects(cron_jobs), list(groups))
    outcomes = {group: _judge_group(forecast, group, cluster) for group in groups}

    after = ClusterAfter(view, forecast.likeliest_run)
    # A pod that may land away from its volume is only `tight`, but has the same fix as one that must.
    may_hang = {group for group, state in forecast.likeliest_run.states.items() if state.volume_waits}
    short = [group for group, outcome in outcomes.items() if outcome.is_short]
    failing = [group for group in short if outcomes[group].outcome == "no" or group in may_hang]
    fixes = _find_fixes(view, query, forecast, failing, chart_input)
    workloads = []
    for group, outcome in outcomes.items():
        proposals, advice = fixes.get(group, FixOptions([], []))
        if not proposals:
            advice = _advise_on_refused_object(after, group, objects) or advice
        findings = [finding.with_notes(advice) for finding in diagnose_group(after, group)] if outcome.is_short else []
        workloads.append(WorkloadResult(outcome, findings, proposals, *groups[group].location))
    workloads += _check_operator_agents(query, after, manifest_of)

    unchecked = [manifest for manifest in manifests if manifest.may_make_pods]
    namespaces = {workload.forecast.namespace for workload in workloads}
    return CheckResult(
        after.view,
        namespaces.pop() if len(namespaces) == 1 else namespace,
        workloads,
        [UncheckedObject(manifest.kind, manifest.name, *manifest.location) for manifest in unchecked],
        [*list_report_warnings(view, None), *_list_warnings(view, forecast, unchecked)],
        list(_list_notes(view)),
    )


def _complete_input(
    view: ClusterView, query: Query, options: CheckOptions, namespace: str
) -> tuple[ChartInput | None, list[InputManifest]]:
    """Renders the chart, which can be done only once the cluster's version is known."""
    files = query.config_files
    manifests = list(options.manifests)
    chart_input = None
    if files.chart:
        from unpend.sources.helm.capabilities import read_capabilities

        release = HelmRelease(files.release or _guess_release_name(files.chart), namespace)
        values = read_user_values(files.values, options.helm_set_flags)
        chart_input = ChartInput(files.chart, files.version, release, values)
        capabilities = view.cluster.cached(read_capabilities, view.origin.live_connection)
        manifests += render_input_chart(chart_input, view.cluster.kube_version, capabilities.api_versions)
    if not manifests:
        raise InputError("the input holds no Kubernetes objects")
    return chart_input, manifests


def _guess_release_name(chart: str) -> str:
    name = Path(chart).resolve().name if chart.startswith(".") else chart.rstrip("/").rpartition("/")[2]
    without_version = re.sub(r"(-v?[0-9].*\.tgz|:.*)$", "", name)
    return re.sub(r"[^a-z0-9]+", "-", without_version.lower()).strip("-")[:_MAX_RELEASE_NAME_LENGTH] or "release"


def _decode_objects(manifests: Sequence[InputManifest], namespace: str) -> dict[ApiObject, InputManifest]:
    """Of two copies of an object the later one counts, as with kubectl."""
    by_name = {}
    for manifest in manifests:
        if decoded := manifest.decode_object(namespace):
            by_name[decoded.kind, decoded.namespace, decoded.name] = decoded, manifest
    return dict(by_name.values())


def _with_any_storage(cluster: Cluster, manifests: Sequence[InputManifest]) -> Cluster:
    """Adds a default StorageClass, and each class that the input names."""
    whole_input = msgspec.json.encode([manifest.manifest for manifest in manifests])
    names = set(re.findall(rb'"storageClassName":"([^"]+)"', whole_input)) - {b"default"}
    default = ObjectMeta("default", annotations={DEFAULT_CLASS_ANNOTATION: "true"})
    return cluster.with_objects(
        StorageClass(metadata, provisioner="any", volume_binding_mode="WaitForFirstConsumer")
        for metadata in (default, *(ObjectMeta(name.decode()) for name in names))
    )


def _build_group(
    cluster: Cluster, workload: PodController | CronJob | Pod, manifest: InputManifest, *, at_max: bool
) -> ReplicaGroup:
    where = f"{manifest.location}: {workload.kind} {workload.name}"
    template_path = _TEMPLATE_PATHS.get(workload.kind, ("spec", "template"))
    try:
        if not from_document(value_at(manifest.manifest, (*template_path, "spec")) or {}, PodSpec).containers:
            raise InputError(f"{where} has no containers; is it a patch? Then use -k")
        return applied_objects.build_replica_group(cluster, workload, manifest.manifest, at_max=at_max)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: its pod template is not valid: {error}") from None
    except AdmissionError as error:
        return _build_refused_group(cluster, workload, error)


def _build_refused_group(
    cluster: Cluster, workload: PodController | CronJob | Pod, error: AdmissionError
) -> ReplicaGroup:
    """Only a DaemonSet is refused this early, as its pods are built in order to count its nodes."""

    def refuse(_cluster: Cluster) -> RolloutState:
        raise error

    return ReplicaGroup(
        kind=workload.kind,
        namespace=workload.namespace,
        name=workload.name,
        wanted=len(cluster.nodes),
        build_start_state=refuse,
        subject=None if isinstance(workload, CronJob) else workload,
    )


def _judge_group(forecast: Forecast, group: ReplicaGroup, cluster: Cluster) -> WorkloadForecast:
    """A refusal that comes of what unpend cannot see or do is `unknown`, and not `no`."""
    outcome = forecast.judge(group)
    error = forecast.likeliest_run.admission_errors.get(group)
    why_unread = cluster.why_unread_or_omitted(error.kind) if isinstance(error, MissingClassError) else None
    if why_unread or (error and group.wanted > MAX_SIMULATED_REPLICAS):
        return outcome._replace(outcome="unknown", summary=f"It cannot be checked, because {why_unread or error}.")
    if doubt := _explain_doubtful_refusal(cluster, group, error):
        return outcome._replace(outcome="unknown", summary=doubt)
    if why_unseen := _explain_unseen_predecessor(cluster, group):
        summary = f"It would replace pods that are running, and how is unknown, because {why_unseen}."
        return outcome._replace(outcome="unknown", summary=summary)
    state = forecast.likeliest_run.states.get(group)
    if state and not state.placements and not outcome.is_short:
        return outcome  # nothing changes, so no pod has to be admitted
    return outcome.with_unseen_admission(explain_unseen_admission(cluster, group.namespace))


def _explain_doubtful_refusal(cluster: Cluster, group: ReplicaGroup, error: AdmissionError | None) -> str | None:
    if not isinstance(error, PodSecurityError):
        return None
    from unpend.simulation.admission.pod_security_evidence import find_filled_in_pod

    if pod := find_filled_in_pod(cluster, group.namespace, error):
        return f"Pod Security refuses it, unless a webhook fills in its securityContext, as one did for pod {pod.name}."
    return None


def _explain_unseen_predecessor(cluster: Cluster, group: ReplicaGroup) -> str | None:
    """An update of a workload that was not read would be simulated as a new one, beside its own pods."""
    if group.kind not in ("Deployment", "StatefulSet", "DaemonSet"):
        return None
    kinds = ("Deployment", "ReplicaSet") if group.kind == "Deployment" else (group.kind,)
    why_unread = explain_unread_kinds(cluster, kinds, group.namespace)
    target = QueryTarget(group.namespace, group.kind, group.name)
    return why_unread if why_unread and any(target.includes(cluster, pod) for pod in cluster.pods) else None


def _find_fixes(
    view: ClusterView, query: Query, forecast: Forecast, failing: list[ReplicaGroup], chart_input: ChartInput | None
) -> dict[ReplicaGroup, FixOptions]:
    """Searches with none of the workload's new pods placed, since the fix comes before the first of them."""
    if not failing:
        return {}
    before = ClusterAfter(view, forecast.likeliest_run, undone=failing)
    findings = {group: diagnose_group(before, group) for group in failing}
    finder = FixFinder(
        before.view,
        query,
        deliver=lambda proposal: unapplied.deliver_to_input(proposal, before, query.config_files, chart_input),
    )
    # Each of these pods may fit when it is judged alone. It is all of them together that do not.
    verdicts = (*FIXABLE_VERDICTS, "fits", "preempts")
    options = finder.find_options([finding for group in failing for finding in findings[group]], verdicts)
    # The first of a group's findings that has options wins.
    return {group: options[finding] for group in failing for finding in reversed(findings[group]) if finding in options}


def _advise_on_refused_object(after: ClusterAfter, group: ReplicaGroup, objects: Sequence[ApiObject]) -> list[Note]:
    """The search for fixes takes the input to be stored, so it misses a refusal of a ReplicaSet or a claim."""
    error = after.run.find_admission_error(group)
    if not isinstance(error, ObjectQuotaError):
        return []
    if any(item.ref == error.quota.ref for item in objects):
        return [Note(f"Raise quota {error.quota.name} in the input.")]
    return [advise_on_object_quota(after.view, error, "Raise the quota first, and then check again:")]


def _check_operator_agents(
    query: Query, after: ClusterAfter, manifest_of: dict[ApiObject, InputManifest]
) -> Iterator[WorkloadResult]:
    """Judges the per-node pods that an operator of the input would make."""
    view = after.view
    locations = {(item.kind, item.namespace, item.name): manifest.location for item, manifest in manifest_of.items()}
    operators = [
        operator
        for operator in find_operators(view.cluster, view.operator_profiles, parse_config_map_value)
        if (operator.workload.kind, operator.namespace, operator.workload.name) in locations
    ]
    finder = FixFinder(view, query, operators)
    for agent in finder.gaps.per_node_operator_agents:
        pods = finder.add_fixes([finder.gaps.diagnose_gaps(agent)]) if finder.gaps.coverage_of(agent).fixable else []
        proposals = pods[0].proposals if pods else []
        if after.is_new(reference_to(agent.owner)):
            proposals = list(map(unapplied.to_install_values, proposals))
        location = locations[agent.owner.kind, agent.namespace, agent.owner.name]
        yield WorkloadResult(_judge_agent(finder, agent), [pod.finding for pod in pods], proposals, *location)


def _judge_agent(finder: FixFinder, agent: OperatorAgent) -> WorkloadForecast:
    coverage = finder.gaps.coverage_of(agent)
    outcome: WorkloadOutcome = "fits"
    summary = ""
    if coverage.fixable:
        outcome = "no"
    elif coverage.unknown:
        outcome, summary = "unknown", descriptions.summarize_coverage(coverage)
    covered = coverage.covered.bit_count()
    wanted = covered + (coverage.fixable | coverage.unknown).bit_count()
    return WorkloadForecast(
        agent.kind, agent.namespace, agent.name, wanted, covered, outcome, covered, covered, summary
    )


def _list_notes(view: ClusterView) -> Iterator[str]:
    if not view.cluster.why_unread(Pod) and (why_omitted := view.cluster.why_unread_or_omitted(Pod)):
        yield f"Every node was taken to be empty, because {why_omitted}."
    if view.origin.kind != "definitions" and (why_unread := view.cluster.why_unread_or_omitted(Namespace)):
        yield f"A namespace's Pod Security level and node selector are not checked, because {why_unread}."
    yield _WEBHOOKS_NOTE


def _list_warnings(view: ClusterView, forecast: Forecast, unchecked: Sequence[InputManifest]) -> Iterator[str]:
    placed_pods = (pod for state in forecast.likeliest_run.states.values() for pod, _ in state.placements)
    if view.origin.kind == "definitions" and any(pod.claim_names for pod in placed_pods):
        yield _ANY_STORAGE_WARNING
    if forecast.cut_short:
        yield FEW_ORDERS_WARNING
    for manifest in unchecked:
        yield f"{manifest.location}: {manifest.kind} {manifest.name} may make pods, and was not checked."
