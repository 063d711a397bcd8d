"""The pods that a controller would make from its template."""

from typing import Any

import msgspec
from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.documents import from_document
from unpend.model.meta import ApiStruct, ObjectMeta, OwnerReference
from unpend.model.objects.pods import Container, Pod, PodSpec, ResourceRequirements
from unpend.model.objects.storage import PersistentVolumeClaim, PersistentVolumeClaimSpec, StorageClass
from unpend.model.objects.volume_sources import ClaimVolumeSource, Volume
from unpend.model.objects.workloads import StatefulSet
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.admission.pods import admit_pod

REVISION_LABELS = ("pod-template-hash", "controller-revision-hash")


class _Template(ApiStruct, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: PodSpec = PodSpec()


class _ClaimTemplate(ApiStruct, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: PersistentVolumeClaimSpec = PersistentVolumeClaimSpec()


def build_pod_from_template(
    cluster: Cluster, template: dict[str, Any], namespace: str, revision: str, like: Pod | None = None
) -> Pod:
    """Raises RefusedError. `revision` stands for the hash that tells this template's pods from the others."""
    try:
        written = from_document(template, _Template)
    except msgspec.ValidationError as error:
        raise AdmissionError(f"its pod template is not valid: {error}") from None
    if not written.spec.containers:
        raise AdmissionError("its pod template is not known")
    labels = written.metadata.labels | dict.fromkeys(REVISION_LABELS, revision)
    return admit_pod(cluster, Pod(ObjectMeta("new", namespace, labels=labels), spec=written.spec), like=like)


def with_observed_mutations(new: Pod, old: Pod, observed: Pod) -> Pod:
    """Adds to `new` what webhooks and controllers added to `old`, the same template's pod, to give `observed`."""
    ours, was, seen = new.spec, old.spec, observed.spec
    mounted = {volume.name for volume in ours.volumes + was.volumes}
    affinity = ours.affinity
    if seen.affinity.node_affinity.required != was.affinity.node_affinity.required:
        affinity = replace(affinity, node_affinity=seen.affinity.node_affinity)
    for field in ("pod_affinity", "pod_anti_affinity"):
        added = getattr(seen.affinity, field).required[len(getattr(was.affinity, field).required) :]
        rules = getattr(affinity, field)
        affinity = replace(affinity, **{field: replace(rules, required=rules.required + added)})
    spec = replace(
        ours,
        containers=_containers(ours.containers, was.containers, seen.containers),
        init_containers=_containers(ours.init_containers, was.init_containers, seen.init_containers),
        tolerations=ours.tolerations + tuple(one for one in seen.tolerations if one not in was.tolerations),
        node_selector=ours.node_selector | dict(seen.node_selector.items() - was.node_selector.items()),
        affinity=affinity,
        topology_spread_constraints=ours.topology_spread_constraints
        + seen.topology_spread_constraints[len(was.topology_spread_constraints) :],
        volumes=ours.volumes + tuple(volume for volume in seen.volumes if volume.name not in mounted),
        scheduler_name=seen.scheduler_name,
        overhead=ours.overhead or seen.overhead,
    )
    metadata = replace(observed.metadata, labels=observed.metadata.labels | new.metadata.labels)
    return Pod(metadata, spec=spec, status=new.status)


def _containers(
    ours: tuple[Container, ...], was: tuple[Container, ...], seen: tuple[Container, ...]
) -> tuple[Container, ...]:
    before, observed = ({one.name: one.resources.requests for one in group} for group in (was, seen))

    def as_it_would_be(container: Container) -> Container:
        asked = dict(container.resources.requests)
        for resource, amount in observed.get(container.name, {}).items():
            written = before.get(container.name, {}).get(resource)
            # A request that something overrode will be overridden again. One that it only filled in will not.
            if resource not in asked or (written is not None and amount > written):
                asked[resource] = max(amount, asked.get(resource, amount))
        return replace(container, resources=ResourceRequirements(asked, container.resources.limits))

    names = {one.name for one in ours + was}
    return (*(one for one in seen if one.name not in names), *map(as_it_would_be, ours))


def build_stateful_set_pod(pod: Pod, workload: StatefulSet, ordinal: int) -> Pod:
    """A StatefulSet's pod, with its own claims in place of any other's."""
    name = f"{workload.name}-{ordinal}"
    names = [template.metadata.name for template in _claim_templates(workload)]
    own = tuple(Volume(name=one, persistent_volume_claim=ClaimVolumeSource(f"{one}-{name}")) for one in names)
    volumes = own + tuple(volume for volume in pod.spec.volumes if volume.name not in names)
    return Pod(replace(pod.metadata, name=name), spec=replace(pod.spec, volumes=volumes))


def build_stateful_set_claims(cluster: Cluster, workload: StatefulSet, ordinal: int) -> list[PersistentVolumeClaim]:
    """The claims that the controller would create for that pod if they were missing."""
    return [
        build_claim(cluster, f"{template.metadata.name}-{workload.name}-{ordinal}", workload.namespace, template.spec)
        for template in _claim_templates(workload)
    ]


def build_pod_with_ephemeral_claims(cluster: Cluster, pod: Pod, name: str) -> tuple[Pod, list[PersistentVolumeClaim]]:
    """A new pod under that name, and the claims that would be made for its ephemeral volumes."""
    named = Pod(replace(pod.metadata, name=name, uid=name), spec=pod.spec)
    owner = (OwnerReference("Pod", name, name, controller=True),)
    claims = []
    for volume in pod.spec.volumes:
        if volume.ephemeral:
            spec = from_document(msgspec.json.decode(volume.ephemeral.volume_claim_template), _ClaimTemplate).spec
            claim = build_claim(cluster, f"{name}-{volume.name}", pod.namespace, spec)
            claims.append(replace(claim, metadata=replace(claim.metadata, owner_references=owner)))
    return named, claims


def build_claim(cluster: Cluster, name: str, namespace: str, spec: PersistentVolumeClaimSpec) -> PersistentVolumeClaim:
    defaults = sorted((one for one in cluster.all(StorageClass) if one.is_default), key=_newest_first)
    if spec.storage_class_name is None and defaults:
        spec = replace(spec, storage_class_name=defaults[0].name)
    return PersistentVolumeClaim(ObjectMeta(name, namespace), spec=spec)


def _newest_first(storage_class: StorageClass) -> tuple[float, str]:
    created = storage_class.metadata.creation_timestamp
    return -created.timestamp() if created else 0, storage_class.name


def _claim_templates(workload: StatefulSet) -> list[_ClaimTemplate]:
    try:
        return from_document(msgspec.json.decode(workload.spec.volume_claim_templates) or [], list[_ClaimTemplate])
    except msgspec.ValidationError as error:
        raise AdmissionError(f"its claim templates are not valid: {error}") from None
