"""A volume that attaches to one node at a time, and is on another: who holds it, and whether it will let go."""

from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.volumes.problems import VolumeRemedy
from unpend.model.meta import find_condition
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Deployment, ReplicaSet
from unpend.simulation.controllers.revisions import read_revision
from unpend.text.notes import NoteKind

_RECREATE_PATCH = '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}'
_OUT_OF_SERVICE_TAINT = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"


class HeldVolume(NamedTuple):
    """Why the volume stays where it is."""

    # Follows the words on where the volume is attached. It may be empty.
    consequence: str
    brief: str
    remedy: VolumeRemedy


def list_holders(cluster: Cluster, pod: Pod, claim_name: str) -> list[Pod]:
    """The other pods that use the claim on other nodes. If one of them runs, those that do not only wait too."""
    users = cluster.cached(_group_pods_by_claim).get((pod.namespace, claim_name), [])
    holders = [user for user in users if user.spec.node_name != pod.spec.node_name]
    return [holder for holder in holders if holder.status.phase == "Running"] or holders


def is_held_by_older_revision(cluster: Cluster, pod: Pod) -> bool:
    """Whether an old pod of its Deployment has one of its claims on another node, and could be told to leave."""
    for claim_name in pod.claim_names:
        for holder in list_holders(cluster, pod, claim_name):
            if _is_staying_old_pod(cluster, pod, holder) and not _is_node_down(cluster, holder.spec.node_name):
                return True
    return False


def explain_held_volume(cluster: Cluster, pod: Pod, holders: list[Pod], node_names: list[str]) -> HeldVolume | None:
    """None if neither a pod nor a dead node holds it, so that it is only slow to detach."""
    for node_name in node_names:
        if _is_node_down(cluster, node_name):
            return _explain_dead_node(node_name)
    if not holders:
        return None
    holder = holders[0]
    if holder.is_terminating:
        text = f"The volume is detached once pod {holder.name} has ended. If that takes long, ask why:"
        remedy = VolumeRemedy(text, ("describe", "pod", holder.name), holder.namespace)
        return HeldVolume("", "its volume is held by a pod that is ending", remedy)
    if _is_staying_old_pod(cluster, pod, holder):
        return _explain_rollout(cluster, pod)
    owner = cluster.top_owner_of(pod)
    if owner and owner == cluster.top_owner_of(holder):
        return _explain_shared_claim()
    other = cluster.top_owner_of(holder)
    user = f"{other.kind} {other.name}" if other else f"pod {holder.name}"
    text = (
        f"The volume attaches to one node at a time, and {user} uses it too. Run both on one node with a pod affinity, "
        "give each a claim of its own, or stop one of them."
    )
    return HeldVolume("", f"its volume is in use by {user}", VolumeRemedy(text))


def _explain_dead_node(node_name: str) -> HeldVolume:
    text = (
        f"Bring {node_name} back, and the volume is detached. Only if that machine is surely off, mark it out of "
        "service, which detaches its volumes at once; take the taint off when it is repaired:"
    )
    remedy = VolumeRemedy(text, ("taint", f"node/{node_name}", _OUT_OF_SERVICE_TAINT))
    return HeldVolume(
        f"; {node_name} is down, and cannot give it up", f"its volume is on {node_name}, which is down", remedy
    )


def _explain_rollout(cluster: Cluster, pod: Pod) -> HeldVolume:
    name = _name_deployment(cluster, pod) or ""
    deployment = cluster.get(Deployment, name, pod.namespace)
    consequence = "; that old pod stays until this one is ready, so the rollout waits for itself"
    brief = "the rollout waits for its old pod's volume"
    if deployment and deployment.spec.replicas > 1:
        return _explain_shared_claim()._replace(consequence=consequence, brief=brief)
    text = (
        "Deleting the old pod only brings it back. Set the strategy to Recreate (or maxUnavailable to 1), so that it "
        "goes first. Each rollout then has a moment with no pod:"
    )
    arguments = ("patch", f"deployment/{name}", "--type=merge", "-p", _RECREATE_PATCH)
    return HeldVolume(consequence, brief, VolumeRemedy(text, arguments, pod.namespace, NoteKind.UNCHECKED_FIX))


def _explain_shared_claim() -> HeldVolume:
    text = (
        "Its replicas share a volume that attaches to one node at a time. Run one replica with the strategy Recreate, "
        "use a StatefulSet with a claim for each, or move to ReadWriteMany storage."
    )
    return HeldVolume("", "its replicas share a ReadWriteOnce volume", VolumeRemedy(text))


def _is_staying_old_pod(cluster: Cluster, pod: Pod, holder: Pod) -> bool:
    name = _name_deployment(cluster, pod)
    if not name or holder.is_terminating or holder.controller == pod.controller:
        return False
    return name == _name_deployment(cluster, holder) and not 0 < _read_revision_of(cluster, pod) < _read_revision_of(
        cluster, holder
    )


def _read_revision_of(cluster: Cluster, pod: Pod) -> int:
    """0 if it is not known."""
    owner = cluster.find_owner(pod.controller, pod.namespace) if pod.controller else None
    return read_revision(owner) if isinstance(owner, ReplicaSet) else 0


def _name_deployment(cluster: Cluster, pod: Pod) -> str | None:
    """Without its ReplicaSet, the hash in the ReplicaSet's name still tells."""
    for owner in cluster.owner_chain_of(pod):
        if owner.kind == "Deployment":
            return owner.name
    revision, template_hash = pod.controller, pod.metadata.labels.get("pod-template-hash")
    if revision and template_hash and not cluster.find_owner(revision, pod.namespace):
        return revision.name.removesuffix(f"-{template_hash}")
    return None


def _is_node_down(cluster: Cluster, name: str) -> bool:
    node = cluster.get(Node, name)
    return node is not None and find_condition(node.status.conditions, "Ready", "Unknown") is not None


def _group_pods_by_claim(cluster: Cluster) -> dict[tuple[str, str], list[Pod]]:
    """Unlike `assigned_pods`, it has the pods of nodes that were not read too."""
    users: dict[tuple[str, str], list[Pod]] = {}
    for pod in cluster.pods:
        if pod.spec.node_name and not pod.is_finished:
            for claim_name in pod.claim_names:
                users.setdefault((pod.namespace, claim_name), []).append(pod)
    return users
