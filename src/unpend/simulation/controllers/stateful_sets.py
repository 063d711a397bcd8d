"""The StatefulSet controller: numbered pods with claims of their own, which are updated from the last to the first."""

import msgspec
from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.documents import from_document
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.objects.volume_sources import ClaimVolumeSource, Volume
from unpend.model.objects.workloads import PodController, StatefulSet
from unpend.model.selectors import parse_int64
from unpend.simulation import volumes
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers.revisions import find_hash_of_template, read_pod_hash
from unpend.simulation.controllers.workload_update import WorkloadUpdate
from unpend.simulation.state import RolloutState
from unpend.simulation.volumes import ClaimTemplate


def creates_pods_in_order(workload: object) -> bool:
    return isinstance(workload, StatefulSet) and workload.spec.pod_management_policy != "Parallel"


def read_ordinal(pod: Pod) -> int | None:
    return parse_int64(pod.name.rpartition("-")[2])


def read_partition(stateful_set: PodController) -> int:
    """How many pods, from the first on, a rolling update leaves on the revision that it started from."""
    rolling_update = stateful_set.spec.update_strategy.rolling_update
    return rolling_update.partition if rolling_update else 0


def is_below_partition(stateful_set: PodController, pod: Pod) -> bool:
    return (read_ordinal(pod) or 0) - stateful_set.spec.ordinals.start < read_partition(stateful_set)


def build_start_state(update: WorkloadUpdate, cluster: Cluster) -> RolloutState:
    """A pod that waits is not updated: the controller leaves it alone until it is deleted by hand."""
    stateful_set = update.updated
    partition = read_partition(stateful_set)
    rolls = bool(update.new_template) and stateful_set.spec.update_strategy.type != "OnDelete"
    pods_by_ordinal = {read_ordinal(pod): pod for pod in update.target.pods}
    updated_pod = update.build_new_pod(cluster)
    kept_pod = update.build_old_pod(cluster) if partition else updated_pod
    claim_templates = _read_claim_templates(stateful_set)
    restored_hash = find_hash_of_template(cluster, stateful_set, update.new_template)
    awaiting_rollout = update.find_pods_awaiting_rollout()

    pending, not_created, replacements, deleted = [], [], [], []
    claims: list[PersistentVolumeClaim] = []
    for index in range(stateful_set.spec.replicas):
        ordinal = stateful_set.spec.ordinals.start + index
        is_updated = index >= partition
        name = f"{stateful_set.name}-{ordinal}"
        new_pod = _with_identity(updated_pod if is_updated else kept_pod, name, claim_templates)
        pod = pods_by_ordinal.pop(ordinal, None)
        if pod is None:
            not_created.append(new_pod)
        elif pod in update.deleted_pods:
            if update.new_template and not is_updated:
                raise AdmissionError(f"its rollout's partition of {partition} keeps {name} on the old template")
            deleted.append(pod)
            not_created.append(new_pod)
        elif not pod.spec.node_name:
            pending.append(pod)
        elif is_updated and (pod in awaiting_rollout or (rolls and read_pod_hash(pod) != restored_hash)):
            replacements.append((pod, new_pod))
        if pod is None or not pod.spec.node_name:
            claims += _build_missing_claims(cluster, stateful_set.namespace, name, claim_templates)
    # The pods that are left are surplus. As in `scale_down`, only those that would keep a volume are deleted.
    deleted += [pod for pod in pods_by_ordinal.values() if pod.claim_names]
    return RolloutState(
        cluster.with_objects(claims),
        pending=tuple(pending),
        not_created=tuple(not_created),
        replacements=tuple(reversed(replacements)),
    ).with_pods_deleted(deleted)


def _read_claim_templates(stateful_set: PodController) -> list[ClaimTemplate]:
    try:
        return from_document(msgspec.json.decode(stateful_set.spec.volume_claim_templates) or [], list[ClaimTemplate])
    except msgspec.ValidationError as error:
        raise AdmissionError(f"its claim templates are not valid: {error}") from None


def _with_identity(pod: Pod, name: str, claim_templates: list[ClaimTemplate]) -> Pod:
    """Gives the pod its name, and its own claims in place of any other pod's."""
    volume_names = [template.metadata.name for template in claim_templates]
    own_volumes = tuple(
        Volume(name=volume_name, persistent_volume_claim=ClaimVolumeSource(f"{volume_name}-{name}"))
        for volume_name in volume_names
    )
    other_volumes = tuple(volume for volume in pod.spec.volumes if volume.name not in volume_names)
    return Pod(replace(pod.metadata, name=name), spec=replace(pod.spec, volumes=own_volumes + other_volumes))


def _build_missing_claims(
    cluster: Cluster, namespace: str, pod_name: str, claim_templates: list[ClaimTemplate]
) -> list[PersistentVolumeClaim]:
    claims = []
    for template in claim_templates:
        name = f"{template.metadata.name}-{pod_name}"
        if not cluster.get(PersistentVolumeClaim, name, namespace):
            claims.append(volumes.build_claim(cluster, name, namespace, template.spec))
    return claims
