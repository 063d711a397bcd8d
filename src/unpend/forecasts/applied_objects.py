"""Manifests as the API server and the controllers would take them: new objects, and updates of those that exist."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.forecasts.template_comparison import is_same_template
from unpend.model.documents import from_document
from unpend.model.meta import ApiObject, Namespace
from unpend.model.objects.pods import Pod, PodStatus
from unpend.model.objects.policies import ResourceQuota
from unpend.model.objects.storage import PersistentVolume, PersistentVolumeClaim
from unpend.model.objects.workloads import (
    CronJob,
    DaemonSet,
    HorizontalPodAutoscaler,
    Job,
    PodController,
    PodControllerSpec,
    PodControllerStatus,
    RollingUpdate,
    UpdateStrategy,
)
from unpend.model.patches import value_at
from unpend.simulation import volumes
from unpend.simulation.admission import quotas
from unpend.simulation.admission.pods import admit_pod
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.simulation.controllers.replica_counts import count_missing_pods
from unpend.simulation.controllers.start_states import build_start_state
from unpend.simulation.controllers.stateful_sets import creates_pods_in_order
from unpend.simulation.controllers.workload_update import WorkloadUpdate
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.state import RolloutState

_MAY_BE_UNCHANGED = "The snapshot leaves out some of its values, so whether it is rolled out at all is unknown."


def list_top_level_workloads(objects: Sequence[ApiObject]) -> Iterator[PodController | CronJob | Pod]:
    """One that has a controller is that controller's business, as in the output of `kubectl get all`."""
    return (item for item in objects if isinstance(item, (PodController, CronJob, Pod)) and not item.controller)


def with_non_workload_objects(cluster: Cluster, objects: Sequence[ApiObject]) -> Cluster:
    """Stores all but the workloads. A claim or a volume that exists keeps its binding, and a quota its usage."""
    stored: list[ApiObject] = []
    new_claims = []
    for item in objects:
        if isinstance(item, PersistentVolumeClaim):
            if not cluster.get(PersistentVolumeClaim, item.name, item.namespace):
                new_claims.append(item)
        elif isinstance(item, PersistentVolume):
            if not cluster.get(PersistentVolume, item.name, item.namespace):
                stored.append(replace(item, status=replace(item.status, phase="Available")))
        elif isinstance(item, ResourceQuota):
            stored.append(quotas.with_recounted_usage(cluster, item))
        elif isinstance(item, Namespace) and (live := cluster.get(Namespace, item.name)):
            # Applying it keeps the labels and annotations that someone else has set.
            labels = live.metadata.labels | item.metadata.labels
            annotations = live.metadata.annotations | item.metadata.annotations
            stored.append(replace(item, metadata=replace(item.metadata, labels=labels, annotations=annotations)))
        elif not isinstance(item, (PodController, CronJob, Pod)):
            stored.append(item)
    # The claims come last, since the input may hold their default class.
    cluster = cluster.with_objects(stored)
    return cluster.with_objects(
        volumes.build_claim(cluster, claim.name, claim.namespace, claim.spec) for claim in new_claims
    )


def build_replica_group(
    cluster: Cluster, written: PodController | CronJob | Pod, manifest: RawObject, *, at_max: bool
) -> ReplicaGroup:
    """Takes the workload as an update if one of its name exists. Raises AdmissionError for a refused DaemonSet."""
    build_group = partial(ReplicaGroup, kind=written.kind, namespace=written.namespace, name=written.name)
    if isinstance(written, Pod):
        return build_group(wanted=1, subject=written, build_start_state=partial(_build_pod_state, written, manifest))
    if isinstance(written, CronJob):
        workload: PodController = _build_job_for_one_run(written)
        live = None
    else:
        workload = replace(_with_default_partition(written, manifest), status=PodControllerStatus())
        live = cluster.get(type(written), written.name, written.namespace)

    sets_replicas = value_at(manifest, ("spec", "replicas")) is not None
    replicas = live.spec.replicas if live and not sets_replicas else workload.spec.replicas
    replicas = _apply_autoscaler_bounds(cluster, workload, replicas, at_max=at_max)
    workload = replace(workload, spec=replace(workload.spec, replicas=replicas))
    # The manifest may have been exported from another cluster, or before the object was created again.
    workload = replace(workload, metadata=replace(workload.metadata, uid=live.metadata.uid if live else ""))
    unknown_reason = ""
    if live and is_same_template(workload, live):
        workload = replace(live, spec=replace(workload.spec, template=live.spec.template))
    elif live:
        if is_same_template(workload, live, trust_redacted=True):
            unknown_reason = _MAY_BE_UNCHANGED
        if isinstance(workload, Job):
            # A Job's template cannot change, so one that differs is a new Job that replaces the other, as a hook does.
            workload = replace(workload, metadata=replace(workload.metadata, name=f"{workload.name}-new", uid=""))
            live = None

    update = WorkloadUpdate.from_objects(FixTarget(cluster, live or workload), workload)
    return build_group(
        wanted=_count_wanted_pods(update, cluster),
        subject=workload,
        build_start_state=partial(_build_workload_state, update),
        ordered=creates_pods_in_order(workload),
        unknown_reason=unknown_reason,
    )


def _with_default_partition(written: PodController, manifest: RawObject) -> PodController:
    """The server gives a StatefulSet a partition of 0, but only if its manifest names no strategy."""
    if written.kind != "StatefulSet" or value_at(manifest, ("spec", "updateStrategy")):
        return written
    return replace(written, spec=replace(written.spec, update_strategy=UpdateStrategy(rolling_update=RollingUpdate())))


def _build_workload_state(update: WorkloadUpdate, cluster: Cluster) -> RolloutState:
    state = build_start_state(update, cluster)
    update.target.check_new_pods(state, update.updated)
    return state


def _build_pod_state(written: Pod, manifest: RawObject, cluster: Cluster) -> RolloutState:
    live = cluster.get(Pod, written.name, written.namespace)
    if live is None or live.is_finished:
        FixTarget(cluster, written).check_pod_security(cluster, manifest)
        return RolloutState(cluster, not_created=(admit_pod(cluster, replace(written, status=PodStatus())),))
    if live.spec.node_name:
        return RolloutState(cluster)
    return RolloutState(cluster, pending=(live,))


def _build_job_for_one_run(cron_job: CronJob) -> Job:
    spec = from_document(value_at(msgspec.json.decode(cron_job.spec.job_template), ("spec",)) or {}, PodControllerSpec)
    metadata = replace(cron_job.metadata, name=f"{cron_job.name}-run", owner_references=cron_job.references_as_owner)
    return Job(metadata, spec=replace(spec, suspend=spec.suspend or cron_job.spec.suspend))


def _apply_autoscaler_bounds(cluster: Cluster, workload: PodController, replicas: int, *, at_max: bool) -> int:
    for autoscaler in cluster.all(HorizontalPodAutoscaler):
        spec = autoscaler.spec
        scaled = spec.scale_target_ref
        if (autoscaler.namespace, scaled.kind, scaled.name) != (workload.namespace, workload.kind, workload.name):
            continue
        if at_max:
            return spec.max_replicas
        # An autoscaler leaves a workload alone that is scaled to zero.
        return min(max(replicas, spec.min_replicas), spec.max_replicas) if replicas else 0
    return replicas


def _count_wanted_pods(update: WorkloadUpdate, cluster: Cluster) -> int:
    if isinstance(update.updated, DaemonSet):
        state = build_start_state(update, cluster)
        return state.unplaced_count + state.available_count
    if isinstance(update.updated, Job):
        return count_missing_pods(cluster, update.updated) + len(update.target.pods)
    return update.updated.spec.replicas
