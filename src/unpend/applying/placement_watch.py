"""Waits for the scheduler to place the pods that a fix was for."""

from typing import NamedTuple

from unpend.applying import console, polling
from unpend.applying.object_client import Document, ObjectClient
from unpend.cluster.cluster import Cluster
from unpend.fixes.proposal import Proposal
from unpend.model.documents import from_document
from unpend.model.fixes import reference_to
from unpend.model.meta import ApiObject, find_condition
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.model.patches import value_at
from unpend.model.selectors import LabelSelector
from unpend.text.english import format_count, format_list, format_quote


class PlacementStatus(NamedTuple):
    """Whether a workload's pods have nodes, and a few words on where they are or what they wait for."""

    placed: bool
    text: str


def wait_for_placement(proposal: Proposal, cluster: Cluster, client: ObjectClient, seconds: float) -> bool:
    """Prints where the pods went, and returns whether all got a node in time. `cluster` is from before the fix."""
    workloads = {reference_to(workload): workload for workload in _list_affected_workloads(proposal, cluster)}
    console.print_lines(f"Waiting up to {seconds:g}s for the pods to be placed...")
    for _ in polling.poll_with_backoff(seconds):
        statuses = {target: _fetch_status(workload, cluster, client) for target, workload in workloads.items()}
        all_placed = all(status.placed for status in statuses.values())
        if all_placed:
            break
    if all_placed:
        console.print_lines("Placed:")
    else:
        console.print_lines(f"The fix was written, but after {seconds:g}s not every pod is placed:")
    console.print_indented(f"{target}: {status.text}" for target, status in statuses.items())
    return all_placed


def _list_affected_workloads(proposal: Proposal, cluster: Cluster) -> list[ApiObject]:
    """Returns the stuck workload, and the controllers of the pods that were evicted for it."""
    workloads: list[ApiObject] = [proposal.subject]
    for change in proposal.fix.changes:
        if change.action != "evict":
            continue
        pod = cluster.get(Pod, change.object.name, change.object.namespace or "")
        if pod is None or pod.controller is None:
            continue
        if controller := cluster.find_owner(pod.controller, pod.namespace):
            workloads.append(controller)
    return workloads


def _fetch_status(subject: ApiObject, cluster: Cluster, client: ObjectClient) -> PlacementStatus:
    if isinstance(subject, Pod) and subject.controller:
        return _fetch_replacement_status(subject, cluster, client)
    live = client.fetch(reference_to(subject))
    if live is None:
        return PlacementStatus(placed=False, text="it does not exist")
    if isinstance(subject, PodController):
        return _fetch_workload_status(from_document(live, type(subject)), live, client)
    return _summarize_pods([from_document(live, Pod)], 1)


def _fetch_replacement_status(stuck_pod: Pod, cluster: Cluster, client: ObjectClient) -> PlacementStatus:
    """Watches a pod whose controller unpend cannot read.

    That controller may give the next pod another name, so each of its pods counts that had no node before the fix.
    """
    placed_before = {pod.metadata.uid for pod in cluster.siblings_of(stuck_pod) if pod.spec.node_name}
    pods = (from_document(document, Pod) for document in client.list_pods(stuck_pod.namespace, {}))
    siblings = [pod for pod in pods if pod.controller == stuck_pod.controller]
    return _summarize_pods([pod for pod in siblings if pod.metadata.uid not in placed_before], 1)


def _fetch_workload_status(workload: PodController, live: Document, client: ObjectClient) -> PlacementStatus:
    """`live` is the whole of `workload`, with the fields that the model does not have."""
    status = workload.status
    if find_condition(status.conditions, "Complete", "True"):
        return PlacementStatus(placed=True, text="it has run to completion")
    if workload.kind != "Job" and status.observed_generation < live["metadata"].get("generation", 0):
        return PlacementStatus(placed=False, text="its controller has not seen the change")
    if failure := find_condition(status.conditions, "ReplicaFailure", "True"):
        return PlacementStatus(placed=False, text=format_quote(failure.message))
    desired_count = _count_desired_pods(workload)
    placement = _summarize_pods(_fetch_pods(workload, live, client), desired_count)
    if placement.placed and workload.kind == "Deployment" and status.updated_replicas < desired_count:
        progress = f"the rollout is at {status.updated_replicas} of {desired_count}"
        return PlacementStatus(placed=status.updated_replicas > 0, text=f"{placement.text}; {progress}")
    return placement


def _count_desired_pods(workload: PodController) -> int:
    spec = workload.spec
    if workload.kind == "Job":
        return min(spec.parallelism, spec.completions or spec.parallelism)
    if workload.kind == "DaemonSet":
        return workload.status.desired_number_scheduled
    return spec.replicas


def _fetch_pods(workload: PodController, live: Document, client: ObjectClient) -> list[Pod]:
    selector_document = value_at(live, ("spec", "selector")) or {}
    if workload.kind == "ReplicationController":
        selector_document = {"matchLabels": selector_document}
    selector = from_document(selector_document, LabelSelector)
    pods = (from_document(document, Pod) for document in client.list_pods(workload.namespace, selector.match_labels))
    selected = [pod for pod in pods if selector.matches(pod.metadata.labels)]
    owner_kind = "ReplicaSet" if workload.kind == "Deployment" else workload.kind
    return [pod for pod in selected if pod.controller and pod.controller.kind == owner_kind]


def _summarize_pods(pods: list[Pod], desired_count: int) -> PlacementStatus:
    counted = [pod for pod in pods if not pod.is_terminating and pod.status.phase != "Failed"]
    if unscheduled := [pod for pod in counted if not pod.spec.node_name]:
        return PlacementStatus(placed=False, text=_describe_unscheduled(unscheduled))
    nodes = sorted(pod.spec.node_name for pod in counted)
    if len(nodes) < desired_count:
        text = f"only {len(nodes)} of {format_count(desired_count, 'pod')} can be seen"
        return PlacementStatus(placed=False, text=text)
    return PlacementStatus(placed=True, text=f"{format_count(len(nodes), 'pod')} on {format_list(nodes) or 'no node'}")


def _describe_unscheduled(pods: list[Pod]) -> str:
    text = f"no node for {format_list((pod.name for pod in pods), 3)}"
    condition = find_condition(pods[-1].status.conditions, "PodScheduled", "False")
    if condition and condition.message:
        text += f" ({format_quote(condition.message)})"
    return text
