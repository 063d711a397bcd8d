"""Says why the pods of a forecast get no node, with the same diagnosis that `why` gives for real pods."""

from dataclasses import replace

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.causes import Cause, DescribedBlocker
from unpend.diagnosis.dispatch import diagnose_pod
from unpend.diagnosis.findings import Finding, make_finding, make_workload_finding
from unpend.diagnosis.starting.kubelet_refusals import predict_kubelet_refusal
from unpend.forecasts.cluster_after import ClusterAfter
from unpend.model.meta import OwnerReference
from unpend.model.objects.pods import Pod
from unpend.simulation.replica_group import ReplicaGroup
from unpend.text.english import format_count
from unpend.view import ClusterView

NO_CONTROLLER = "It has no controller, so nothing would create it again."


def diagnose_group(after: ClusterAfter, group: ReplicaGroup) -> list[Finding]:
    """Gives a finding for each pod that gets no node, and one for all the pods that are not created."""
    pods = after.unscheduled_pods.get(group, [])
    if group.ordered:
        pods = pods[:1]
    findings = list(filter(None, (_diagnose_unplaced_pod(after.view, pod) for pod in pods)))
    state = after.run.states.get(group)
    if state and state.placements and group not in after.undone and group.kind != "DaemonSet":
        progress = f"With {after.run.count_placed(group)} of its {group.wanted} pods placed, the next gets no node."
        findings = [finding.with_opening(progress, finding.cause.summary) for finding in findings]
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


def _diagnose_missing_pods(after: ClusterAfter, group: ReplicaGroup) -> Finding | None:
    state, error = after.run.states.get(group), after.run.admission_errors.get(group)
    if error is None and state and state.not_created:
        error = state.admission_error
    subject = group.subject or next((evicted for evicted, _ in group.evictions), None)
    if error is None or subject is None:
        return None
    missing = len(state.not_created) if state else group.new_pod_count
    cause = Cause.from_sentence(f"{format_count(missing, 'pod')} cannot be created: {error}.")
    finding = make_workload_finding(after.view.cluster, subject, "not-created", cause)
    return finding.with_blockers([DescribedBlocker(error.code, str(error))])
