"""Putting a pod on a node, with what that does to its volume claims."""

from collections.abc import Iterator

from msgspec.structs import replace

from unpend.model.cluster import Cluster
from unpend.model.meta import Metadata, Object
from unpend.model.node_sets import members
from unpend.model.pods import Pod, PodStatus
from unpend.model.requests import requests
from unpend.model.selectors import NodeSelector
from unpend.model.storage import (
    BIND_COMPLETED,
    SELECTED_NODE,
    ClaimReference,
    PersistentVolume,
    PersistentVolumeClaim,
    VolumeAffinity,
    VolumeSpec,
)
from unpend.scheduling.claims import claim_uses
from unpend.scheduling.engine import Judgement
from unpend.scheduling.filters.volume_binding import candidate_volumes

_RUNNING = PodStatus(phase="Running")


def bound(pod: Pod, cluster: Cluster, node: int) -> Pod:
    return Pod(pod.metadata, spec=replace(pod.spec, node_name=cluster.nodes[node].name), status=_RUNNING)


def unbound(pod: Pod) -> Pod:
    """The pod that its controller would make in its place."""
    return Pod(replace(pod.metadata, deletion_timestamp=None), spec=replace(pod.spec, node_name=""))


def placed(cluster: Cluster, pod: Pod, node: int) -> Cluster:
    claims = [use.claim for use in claim_uses(cluster, pod) if use.claim and use.delayed]
    for claim in sorted(claims, key=lambda claim: claim.size):
        cluster = cluster.with_objects([_taken_for(cluster, claim, node)])
    return cluster.with_pods([bound(pod, cluster, node)])


def _taken_for(cluster: Cluster, claim: PersistentVolumeClaim, node: int) -> Object:
    """The existing volume that the claim now reserves, or else the claim, tied to the node."""
    for volume in candidate_volumes(cluster, claim):
        if cluster.nodes.selected(volume.spec.node_affinity.required, labels_only=True) >> node & 1:
            return replace(volume, spec=replace(volume.spec, claim_ref=ClaimReference(claim.namespace, claim.name)))
    annotations = claim.metadata.annotations | {SELECTED_NODE: cluster.nodes[node].name}
    return replace(claim, metadata=replace(claim.metadata, annotations=annotations))


def provisioned(claim: PersistentVolumeClaim, where: NodeSelector | None) -> list[Object]:
    """The claim, bound to a new volume that can be reached from there, and that volume."""
    name = f"new-{claim.namespace}-{claim.name}"
    metadata = replace(claim.metadata, annotations={BIND_COMPLETED: "yes"})
    volume = PersistentVolume(Metadata(name), spec=VolumeSpec(node_affinity=VolumeAffinity(where)))
    return [replace(claim, metadata=metadata, spec=replace(claim.spec, volume_name=name)), volume]


def is_plain(pod: Pod) -> bool:
    """Whether copies of the pod compete for nothing but resources, so that the order of placing them is no matter."""
    spec = pod.spec
    return not (
        spec.affinity.pod_affinity.required
        or spec.affinity.pod_anti_affinity.required
        or spec.resource_claims
        or any(constraint.when_unsatisfiable == "DoNotSchedule" for constraint in spec.topology_spread_constraints)
        or any(port.host_port for container in spec.containers + spec.init_containers for port in container.ports)
        or any(volume.exclusive_disk or pod.claim_name(volume) for volume in spec.volumes)
    )


def places(judgement: Judgement) -> Iterator[int]:
    """A node for each copy of a plain pod that fits, the roomiest node first."""
    room = judgement.cluster.residents.room.after(arriving=judgement.filtering.nominated)
    needs = requests(judgement.pod)
    for node in by_preference(judgement):
        yield from [node] * max(min(room.free(name, node) // amount for name, amount in needs.items()), 1)


def by_preference(judgement: Judgement) -> Iterator[int]:
    """The feasible nodes, the roomiest first."""
    if judgement.feasible:
        resource = next((name for name in requests(judgement.pod) if name != "pods"), "pods")
        roomiest = judgement.cluster.residents.room.roomiest(resource, judgement.feasible)
        yield roomiest
        yield from members(judgement.feasible & ~(1 << roomiest))
