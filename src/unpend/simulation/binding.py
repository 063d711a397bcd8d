"""Putting a pod on a node, with what that does to its volume claims."""

from collections.abc import Iterator

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import positions_in
from unpend.model.meta import ApiObject, ObjectMeta
from unpend.model.objects.pods import Pod, PodStatus
from unpend.model.objects.storage import (
    BIND_COMPLETED_ANNOTATION,
    SELECTED_NODE_ANNOTATION,
    ClaimReference,
    PersistentVolume,
    PersistentVolumeClaim,
    PersistentVolumeSpec,
    VolumeNodeAffinity,
)
from unpend.model.requests import compute_requests
from unpend.model.selectors import NodeSelector
from unpend.scheduling.filters.volume_binding import find_candidate_volumes
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.scheduling.volume_claims import list_pod_claims

_RUNNING = PodStatus(phase="Running")


def bind_pod(pod: Pod, cluster: Cluster, node: int) -> Pod:
    return Pod(pod.metadata, spec=replace(pod.spec, node_name=cluster.nodes[node].name), status=_RUNNING)


def build_replacement_pod(pod: Pod) -> Pod:
    """The pod that its controller would make in its place."""
    return Pod(replace(pod.metadata, deletion_timestamp=None), spec=replace(pod.spec, node_name=""))


def place_pod(cluster: Cluster, pod: Pod, node: int) -> Cluster:
    claims = [use.claim for use in list_pod_claims(cluster, pod) if use.claim and use.waits_for_first_consumer]
    for claim in sorted(claims, key=lambda claim: claim.size):
        cluster = cluster.with_objects([_taken_for(cluster, claim, node)])
    return cluster.with_pods([bind_pod(pod, cluster, node)])


def _taken_for(cluster: Cluster, claim: PersistentVolumeClaim, node: int) -> ApiObject:
    """The existing volume that the claim now reserves, or else the claim, tied to the node."""
    for volume in find_candidate_volumes(cluster, claim):
        if cluster.nodes.match_selector(volume.spec.node_affinity.required, labels_only=True) >> node & 1:
            return replace(volume, spec=replace(volume.spec, claim_ref=ClaimReference(claim.namespace, claim.name)))
    annotations = claim.metadata.annotations | {SELECTED_NODE_ANNOTATION: cluster.nodes[node].name}
    return replace(claim, metadata=replace(claim.metadata, annotations=annotations))


def provision_volume(claim: PersistentVolumeClaim, where: NodeSelector | None) -> list[ApiObject]:
    """The claim, bound to a new volume that can be reached from there, and that volume."""
    name = f"new-{claim.namespace}-{claim.name}"
    metadata = replace(claim.metadata, annotations={BIND_COMPLETED_ANNOTATION: "yes"})
    volume = PersistentVolume(ObjectMeta(name), spec=PersistentVolumeSpec(node_affinity=VolumeNodeAffinity(where)))
    return [replace(claim, metadata=metadata, spec=replace(claim.spec, volume_name=name)), volume]


def competes_only_for_resources(pod: Pod) -> bool:
    """Whether copies of the pod compete for nothing but resources, so that the order of placing them is no matter."""
    spec = pod.spec
    return not (
        spec.affinity.pod_affinity.required
        or spec.affinity.pod_anti_affinity.required
        or spec.resource_claims
        or any(constraint.when_unsatisfiable == "DoNotSchedule" for constraint in spec.topology_spread_constraints)
        or any(port.host_port for container in spec.containers + spec.init_containers for port in container.ports)
        or any(volume.exclusive_disk or pod.claim_name_of(volume) for volume in spec.volumes)
    )


def assign_nodes_to_replicas(judgement: ScheduleResult) -> Iterator[int]:
    """A node for each copy of a plain pod that fits, the roomiest node first."""
    room = judgement.cluster.assigned_pods.free_resources.with_pods(arriving=judgement.filter_runner.nominated_pods)
    needs = compute_requests(judgement.pod)
    for node in rank_feasible_nodes(judgement):
        yield from [node] * max(min(room.amount_on(name, node) // amount for name, amount in needs.items()), 1)


def rank_feasible_nodes(judgement: ScheduleResult) -> Iterator[int]:
    """The feasible nodes, the roomiest first."""
    if judgement.feasible_nodes:
        resource = next((name for name in compute_requests(judgement.pod) if name != "pods"), "pods")
        roomiest = judgement.cluster.assigned_pods.free_resources.node_with_most(resource, judgement.feasible_nodes)
        yield roomiest
        yield from positions_in(judgement.feasible_nodes & ~(1 << roomiest))
