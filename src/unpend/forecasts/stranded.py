"""Says why the pods of a forecast do not start, with the same diagnosis that `why` gives for real pods."""

from dataclasses import replace

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.causes import Cause, DescribedBlocker
from unpend.diagnosis.dispatch import diagnose_pod
from unpend.diagnosis.findings import Finding, make_finding, make_workload_finding
from unpend.diagnosis.starting.kubelet_refusals import predict_kubelet_refusal
from unpend.forecasts.cluster_after import ClusterAfter
from unpend.model.meta import OwnerReference
from unpend.model.objects.pods import Pod
from unpend.simulation.admission.quotas import ObjectQuotaError
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.volumes import VolumeWait
from unpend.text.english import format_count
from unpend.text.notes import Note
from unpend.view import ClusterView

NO_CONTROLLER = "It has no controller, so nothing would create it again."


def diagnose_group(after: ClusterAfter, group: ReplicaGroup) -> list[Finding]:
    """Gives a finding for each pod that gets no node or no volume, and one for all that are not created."""
    pods = after.unscheduled_pods.get(group, [])
    if group.ordered:
        pods = pods[:1]
    findings = list(filter(None, (_diagnose_unplaced_pod(after.view, pod) for pod in pods)))
    state = after.run.states.get(group)
    if state and state.placements and group not in after.undone and group.kind != "DaemonSet":
        progress = f"With {after.run.count_placed(group)} of its {group.wanted} pods placed, the next gets no node."
        findings = [finding.with_opening(progress, finding.cause.summary) for finding in findings]
    if state and group not in after.undone:
        # These come first, since a rollout that waits for them leaves other pods without a node.
        findings = [*(_diagnose_volume_wait(after, group, wait) for wait in state.volume_waits), *findings]
    if not_created := _diagnose_missing_pods(after, group):
        findings.append(not_created)
    if group.subject is None:
        return findings
    # The names of simulated pods would mean nothing to the user.
    owner = None if group.kind == "Pod" else OwnerReference(group.kind, group.name)
    return [replace(finding, name=group.name, owner=owner) for finding in findings]


def diagnose_lost_pod(cluster: Cluster, pod: Pod) -> Finding:
    """For an evicted pod that has no controller."""
    finding = make_finding(cluster, pod, "not-created", Cause.from_sentence(NO_CONTROLLER))
    return finding.with_blockers([DescribedBlocker("other", "it has no controller")])


def _diagnose_unplaced_pod(view: ClusterView, pod: Pod) -> Finding | None:
    if not pod.spec.node_name:
        return diagnose_pod(view, pod)
    no_such_node = Cause.from_sentence(f"It names the node {pod.spec.node_name}, which would not be there.")
    return predict_kubelet_refusal(view, pod) or make_finding(view.cluster, pod, "refused", no_such_node)


def _diagnose_volume_wait(after: ClusterAfter, group: ReplicaGroup, wait: VolumeWait) -> Finding:
    pod, attachment = wait
    node_name = pod.spec.node_name
    if after.is_live(pod):
        landing = f"Its pod {pod.name} is on {node_name} and waits"
    elif group in after.run.groups_with_volume_choice:
        landing = f"Its new pod may land on {node_name} and wait"
    else:
        landing = f"Its new pod cannot go to {attachment.node_name}, so it would land on {node_name} and wait"
    holder = _describe_holder(after, attachment.holder)
    obstacle = f"attached to {attachment.node_name}, where {holder} uses it"
    headline = f"{landing} there for claim {attachment.claim_name}, which is {obstacle}."

    attaches = "may attach" if attachment.unknown_cause else "attaches"
    rule = f"The volume {attaches} to one node at a time"
    state = after.run.states[group]
    if attachment.holder in state.old_available + state.old_unavailable and group.wanted == 1:
        detail = f"{rule}, and the rollout keeps the old pod until the new one is ready."
        advice = "Let the old pod go first: use the strategy Recreate, or set the rollout's maxUnavailable to 1."
    else:
        detail = f"{rule}."
        advice = "Pods that share the claim must share a node. Or give each its own claim, or use a ReadWriteMany one."
    cause = Cause(headline, detail, key=("volume-attach", attachment.claim_name))
    blocker = DescribedBlocker("volume-attach", f"claim {attachment.claim_name} is {obstacle}")
    return make_finding(after.view.cluster, pod, "starting", cause).with_blockers([blocker]).with_notes([Note(advice)])


def _describe_holder(after: ClusterAfter, holder: Pod) -> str:
    """The name of a simulated pod would mean nothing to the user."""
    for group, state in after.run.states.items():
        if group.kind != "Pod" and state.has_placed(holder):
            return f"another new pod of {group.kind} {group.name}"
    return holder.full_name


def _diagnose_missing_pods(after: ClusterAfter, group: ReplicaGroup) -> Finding | None:
    state = after.run.states.get(group)
    error = after.run.find_admission_error(group)
    subject = group.subject or next((evicted for evicted, _ in group.evictions), None)
    if error is None or subject is None:
        return None
    missing = len(state.not_created) if state else group.new_pod_count
    clause = str(error)
    # A refusal of other objects than pods has its figures already.
    if state and state.not_created and not isinstance(error, ObjectQuotaError):
        from unpend.diagnosis.not_created.present_quotas import describe_refusal

        clause = describe_refusal(error, state.not_created[0])
    cause = Cause.from_sentence(f"{format_count(missing, 'pod')} cannot be created: {clause}.")
    finding = make_workload_finding(after.view.cluster, subject, "not-created", cause)
    return finding.with_blockers([DescribedBlocker(error.code, clause)])
