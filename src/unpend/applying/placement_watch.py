"""Waits to see the scheduler place the pods that a fix was for."""

from collections.abc import Iterable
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
    placed: bool
    text: str


def wait_for_placement(proposal: Proposal, cluster: Cluster, objects: ObjectClient, seconds: float) -> bool:
    watched = {reference_to(one): one for one in _concerned(proposal, cluster)}
    console.print_lines(f"Waiting up to {seconds:g}s for the pods to be placed...")
    for _ in polling.poll_with_backoff(seconds):
        sightings = {target: _look_at(one, cluster, objects) for target, one in watched.items()}
        if placed := all(sighting.placed for sighting in sightings.values()):
            break
    console.print_lines(
        "Placed:" if placed else f"The fix was written, but after {seconds:g}s not every pod is placed:"
    )
    console.print_indented(f"{target}: {sighting.text}" for target, sighting in sightings.items())
    return placed


def _concerned(proposal: Proposal, cluster: Cluster) -> list[ApiObject]:
    """The stuck workload, and those whose pods were moved for it."""
    subject = proposal.subject
    evicted = (change.object for change in proposal.fix.changes if change.action == "evict")
    moved = filter(None, (cluster.get(Pod, one.name, one.namespace or "") for one in evicted))
    return [subject, *_controllers(moved, cluster)]


def _controllers(pods: Iterable[Pod], cluster: Cluster) -> list[ApiObject]:
    return list(filter(None, (cluster.find_owner(pod.controller, pod.namespace) for pod in pods if pod.controller)))


def _look_at(subject: ApiObject, cluster: Cluster, objects: ObjectClient) -> PlacementStatus:
    if isinstance(subject, Pod) and (owner := subject.controller):
        # unpend cannot read this controller, which may give the next pod another name.
        before = cluster.siblings_of(subject)
        settled = {pod.metadata.uid for pod in before if pod.spec.node_name}
        pods = (from_document(one, Pod) for one in objects.list_pods(subject.namespace, {}))
        return _tally([pod for pod in pods if pod.controller == owner and pod.metadata.uid not in settled], 1)
    live = objects.fetch(reference_to(subject))
    if live is None:
        return PlacementStatus(placed=False, text="it does not exist")
    if isinstance(subject, PodController):
        return _look_at_workload(from_document(live, type(subject)), live, objects)
    return _tally([from_document(live, Pod)], 1)


def _look_at_workload(workload: PodController, live: Document, objects: ObjectClient) -> PlacementStatus:
    status = workload.status
    if find_condition(status.conditions, "Complete", "True"):
        return PlacementStatus(placed=True, text="it has run to completion")
    if workload.kind != "Job" and status.observed_generation < live["metadata"].get("generation", 0):
        return PlacementStatus(placed=False, text="its controller has not seen the change")
    if failure := find_condition(status.conditions, "ReplicaFailure", "True"):
        return PlacementStatus(placed=False, text=format_quote(failure.message))
    wanted = _wanted(workload)
    sighting = _tally(_pods_of(workload, live, objects), wanted)
    if sighting.placed and workload.kind == "Deployment" and status.updated_replicas < wanted:
        progress = f"the rollout is at {status.updated_replicas} of {wanted}"
        return PlacementStatus(placed=status.updated_replicas > 0, text=f"{sighting.text}; {progress}")
    return sighting


def _wanted(workload: PodController) -> int:
    spec = workload.spec
    if workload.kind == "Job":
        return min(spec.parallelism, spec.completions or spec.parallelism)
    return workload.status.desired_number_scheduled if workload.kind == "DaemonSet" else spec.replicas


def _pods_of(workload: PodController, live: Document, objects: ObjectClient) -> list[Pod]:
    written = value_at(live, ("spec", "selector")) or {}
    selector = from_document(
        {"matchLabels": written} if workload.kind == "ReplicationController" else written, LabelSelector
    )
    pods = (from_document(one, Pod) for one in objects.list_pods(workload.namespace, selector.match_labels))
    maker = "ReplicaSet" if workload.kind == "Deployment" else workload.kind
    return [
        pod for pod in pods if selector.matches(pod.metadata.labels) and pod.controller and pod.controller.kind == maker
    ]


def _tally(pods: list[Pod], wanted: int) -> PlacementStatus:
    present = [pod for pod in pods if not pod.is_terminating and pod.status.phase != "Failed"]
    nodes = sorted(pod.spec.node_name for pod in present if pod.spec.node_name)
    if waiting := [pod for pod in present if not pod.spec.node_name]:
        recorded = find_condition(waiting[-1].status.conditions, "PodScheduled", "False")
        said = f" ({format_quote(recorded.message)})" if recorded and recorded.message else ""
        return PlacementStatus(placed=False, text=f"no node for {format_list((pod.name for pod in waiting), 3)}{said}")
    if len(nodes) < wanted:
        return PlacementStatus(placed=False, text=f"only {len(nodes)} of {format_count(wanted, 'pod')} can be seen")
    return PlacementStatus(placed=True, text=f"{format_count(len(nodes), 'pod')} on {format_list(nodes) or 'no node'}")
