"""Manifests as the API server and the controllers would take them: new objects, and updates of those that exist."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.documents import from_document, normalize_document
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod, PodSpec, PodStatus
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
    StatefulSet,
)
from unpend.model.patches import value_at
from unpend.simulation.admission import quotas
from unpend.simulation.admission.pods import admit_pod
from unpend.simulation.controllers import daemon_sets, pod_templates
from unpend.simulation.controllers.replica_counts import count_missing_pods
from unpend.simulation.controllers.start_states import build_start_states
from unpend.simulation.fix_target import FixTarget, RawObject
from unpend.simulation.pinning import pinned_node_of
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.state import RolloutState, count_concurrent_daemon_updates
from unpend.text.redacted import is_redacted

_PLACING_FIELDS = ("node_selector", "affinity", "tolerations", "topology_spread_constraints", "priority_class_name")


def with_non_workload_objects(cluster: Cluster, objects: Sequence[ApiObject]) -> Cluster:
    """With all but the workloads stored. A claim or volume that exists keeps its binding, and a quota its usage."""
    others = [one for one in objects if not isinstance(one, (PodController, CronJob, Pod))]
    kept = (PersistentVolumeClaim, PersistentVolume)
    new = [one for one in others if not (isinstance(one, kept) and cluster.get(type(one), one.name, one.namespace))]
    cluster = cluster.with_objects(_stored(cluster, one) for one in new if not isinstance(one, PersistentVolumeClaim))
    claims = (one for one in new if isinstance(one, PersistentVolumeClaim))
    return cluster.with_objects(pod_templates.build_claim(cluster, one.name, one.namespace, one.spec) for one in claims)


def _stored(cluster: Cluster, one: ApiObject) -> ApiObject:
    if isinstance(one, PersistentVolume):
        return replace(one, status=replace(one.status, phase="Available"))
    if isinstance(one, ResourceQuota):
        return quotas.with_recounted_usage(cluster, one)
    return one


def build_replica_group(
    cluster: Cluster, written: PodController | CronJob | Pod, *, sets_replicas: bool, at_max: bool
) -> ReplicaGroup:
    make = partial(ReplicaGroup, kind=written.kind, namespace=written.namespace, name=written.name)
    if isinstance(written, Pod):
        return make(wanted=1, subject=written, build_start_state=partial(_pod, written))
    subject = _run_of(written) if isinstance(written, CronJob) else replace(written, status=PodControllerStatus())
    live = None if isinstance(written, CronJob) else cluster.get(type(subject), subject.name, subject.namespace)
    spec = replace(subject.spec, replicas=_replicas(cluster, subject, live, stated=sets_replicas, at_max=at_max))
    if live and _same_template(spec, live.spec):
        subject = replace(live, spec=replace(spec, template=live.spec.template))
    else:
        subject = replace(subject, spec=spec)
        if live and _same_template(spec, live.spec, trusting=True):
            make = partial(
                make,
                unknown_reason="The snapshot leaves out some of its values, so whether it is rolled out at all is unknown.",
            )
    present = live or subject
    unit = FixTarget(cluster, present)
    if isinstance(subject, DaemonSet):
        state = _daemons(unit, subject, cluster)
        return make(
            wanted=state.unplaced_count + state.available_count,
            subject=subject,
            build_start_state=partial(_daemons, unit, subject),
        )
    # A Job's template cannot change, so one that differs is one that replaces the other, as a hook does.
    replaced = isinstance(subject, Job) and subject.spec.template != present.spec.template
    own = replace(subject, metadata=replace(subject.metadata, name=f"{subject.name}-new")) if replaced else subject
    unit = FixTarget(cluster, own) if replaced else unit
    wanted = count_missing_pods(cluster, own) + len(unit.pods) if isinstance(own, Job) else subject.spec.replicas
    return make(
        wanted=wanted,
        subject=own,
        build_start_state=lambda now: next(build_start_states(unit, now, own, recreated=False, deleted=())),
        ordered=isinstance(subject, StatefulSet) and subject.spec.pod_management_policy != "Parallel",
    )


def _run_of(cron_job: CronJob) -> Job:
    spec = from_document(value_at(msgspec.json.decode(cron_job.spec.job_template), ("spec",)) or {}, PodControllerSpec)
    metadata = replace(cron_job.metadata, name=f"{cron_job.name}-run", owner_references=cron_job.references_as_owner)
    return Job(metadata, spec=replace(spec, suspend=spec.suspend or cron_job.spec.suspend))


def _replicas(
    cluster: Cluster, subject: PodController, live: PodController | None, *, stated: bool, at_max: bool
) -> int:
    replicas = live.spec.replicas if live and not stated else subject.spec.replicas
    for scaler in cluster.all(HorizontalPodAutoscaler):
        spec = scaler.spec
        if (scaler.namespace, spec.scale_target_ref.kind, spec.scale_target_ref.name) == (
            subject.namespace,
            subject.kind,
            subject.name,
        ):
            return (
                spec.max_replicas if at_max else replicas and min(max(replicas, spec.min_replicas), spec.max_replicas)
            )
    return replicas


def _same_template(written: PodControllerSpec, live: PodControllerSpec, *, trusting: bool = False) -> bool:
    """The live one has the server's defaults too. Of what is missing from the written one, only some can be told.

    If `trusting`, what a snapshot has left out is taken to be the same.
    """
    ours, theirs = (normalize_document(msgspec.json.decode(one.template)) for one in (written, live))
    try:
        new, old = (from_document(value_at(one, ("spec",)) or {}, PodSpec) for one in (ours, theirs))
    except msgspec.ValidationError:
        return False
    resources = [
        [(one.resources.requests, one.resources.limits or {}) for one in spec.containers + spec.init_containers]
        for spec in (new, old)
    ]
    return (
        _is_within(ours, theirs, trusting=trusting)
        and resources[0] == resources[1]
        and all(getattr(new, name) == getattr(old, name) for name in _PLACING_FIELDS)
    )


def _is_within(written: object, live: object, *, trusting: bool) -> bool:
    within = partial(_is_within, trusting=trusting)
    if trusting and is_redacted(live):
        return True
    if isinstance(written, dict) and isinstance(live, dict | None):
        return all(key == "resources" or within(value, (live or {}).get(key)) for key, value in written.items())
    if isinstance(written, list) and isinstance(live, list):
        return len(written) == len(live) and all(map(within, written, live))
    return written == live or (not written and not live)


def _pod(written: Pod, cluster: Cluster) -> RolloutState:
    live = cluster.get(Pod, written.name, written.namespace)
    if live and not live.is_finished:
        return RolloutState(cluster, pending=() if live.spec.node_name else (live,))
    return RolloutState(cluster, not_created=(admit_pod(cluster, replace(written, status=PodStatus())),))


def _daemons(unit: FixTarget, subject: DaemonSet, cluster: Cluster) -> RolloutState:
    template: RawObject = normalize_document(msgspec.json.decode(subject.spec.template))
    pod = pod_templates.build_pod_from_template(cluster, template, subject.namespace, "new", unit.observed_pod)
    names = cluster.nodes.names_of(daemon_sets.find_daemon_nodes(pod, cluster.nodes))
    rolls = template != normalize_document(unit.template) and subject.spec.update_strategy.type != "OnDelete"
    present = {one.spec.node_name or pinned_node_of(one): one for one in unit.pods}
    # One that is not ready is replaced at once, and one that has lost its claim to its node just goes.
    kept = {name: one for name in names if (one := present.get(name)) and (one.is_ready or not rolls)}
    gone = tuple(one for name, one in present.items() if name not in kept)
    waiting = tuple(one for one in kept.values() if not one.spec.node_name)
    return RolloutState(
        cluster.with_pods(removed=[one for one in gone if one.spec.node_name in cluster.nodes.position]),
        pending=waiting,
        not_created=tuple(daemon_sets.build_daemon_pod(pod, name) for name in names if name not in kept),
        available_count=0 if rolls else len(kept) - len(waiting),
        replacements=tuple((one, daemon_sets.build_daemon_pod(pod, name)) for name, one in kept.items() if rolls),
        max_concurrent_updates=count_concurrent_daemon_updates(subject, len(names)),
        uses_surge=daemon_sets.has_max_surge(subject),
        deleted=gone,
    )


def list_top_level_workloads(objects: Sequence[ApiObject]) -> Iterator[PodController | CronJob | Pod]:
    """One that has a controller is that controller's business, as in the output of `kubectl get all`."""
    return (one for one in objects if isinstance(one, (PodController, CronJob, Pod)) and not one.controller)
