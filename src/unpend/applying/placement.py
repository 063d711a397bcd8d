"""Waits to see the scheduler place the pods that a fix was for."""

from collections.abc import Iterable
from typing import NamedTuple

from unpend.applying import console, patience
from unpend.applying.objects import Document, Objects
from unpend.diagnosis.words import count, listing, quoted
from unpend.fixes.proposals import Proposal
from unpend.model.changes import reference
from unpend.model.cluster import Cluster
from unpend.model.documents import typed
from unpend.model.meta import Object, find_condition
from unpend.model.patches import value_at
from unpend.model.pods import Pod
from unpend.model.selectors import LabelSelector
from unpend.model.workloads import Workload


class Sighting(NamedTuple):
    placed: bool
    text: str


def wait(proposal: Proposal, cluster: Cluster, objects: Objects, seconds: float) -> bool:
    watched = {reference(one): one for one in _concerned(proposal, cluster)}
    console.say(f"Waiting up to {seconds:g}s for the pods to be placed...")
    for _ in patience.attempts(seconds):
        sightings = {target: _look_at(one, cluster, objects) for target, one in watched.items()}
        if placed := all(sighting.placed for sighting in sightings.values()):
            break
    console.say("Placed:" if placed else f"The fix was written, but after {seconds:g}s not every pod is placed:")
    console.block(f"{target}: {sighting.text}" for target, sighting in sightings.items())
    return placed


def _concerned(proposal: Proposal, cluster: Cluster) -> list[Object]:
    """The stuck workload, and those whose pods were moved for it."""
    subject = proposal.subject
    evicted = (change.object for change in proposal.fix.changes if change.action == "evict")
    moved = filter(None, (cluster.get(Pod, one.name, one.namespace or "") for one in evicted))
    return [subject, *_controllers(moved, cluster)]


def _controllers(pods: Iterable[Pod], cluster: Cluster) -> list[Object]:
    return list(filter(None, (cluster.owner_object(pod.controller, pod.namespace) for pod in pods if pod.controller)))


def _look_at(subject: Object, cluster: Cluster, objects: Objects) -> Sighting:
    if isinstance(subject, Pod) and (owner := subject.controller):
        # unpend cannot read this controller, which may give the next pod another name.
        before = cluster.pods_of(subject.namespace, owner.kind, owner.name)
        settled = {pod.metadata.uid for pod in before if pod.spec.node_name}
        pods = (typed(one, Pod) for one in objects.pods(subject.namespace, {}))
        return _tally([pod for pod in pods if pod.controller == owner and pod.metadata.uid not in settled], 1)
    live = objects.fetch(reference(subject))
    if live is None:
        return Sighting(placed=False, text="it does not exist")
    if isinstance(subject, Workload):
        return _look_at_workload(typed(live, type(subject)), live, objects)
    return _tally([typed(live, Pod)], 1)


def _look_at_workload(workload: Workload, live: Document, objects: Objects) -> Sighting:
    status = workload.status
    if find_condition(status.conditions, "Complete", "True"):
        return Sighting(placed=True, text="it has run to completion")
    if workload.kind != "Job" and status.observed_generation < live["metadata"].get("generation", 0):
        return Sighting(placed=False, text="its controller has not seen the change")
    if failure := find_condition(status.conditions, "ReplicaFailure", "True"):
        return Sighting(placed=False, text=quoted(failure.message))
    wanted = _wanted(workload)
    sighting = _tally(_pods_of(workload, live, objects), wanted)
    if sighting.placed and workload.kind == "Deployment" and status.updated_replicas < wanted:
        progress = f"the rollout is at {status.updated_replicas} of {wanted}"
        return Sighting(placed=status.updated_replicas > 0, text=f"{sighting.text}; {progress}")
    return sighting


def _wanted(workload: Workload) -> int:
    spec = workload.spec
    if workload.kind == "Job":
        return min(spec.parallelism, spec.completions or spec.parallelism)
    return workload.status.desired_number_scheduled if workload.kind == "DaemonSet" else spec.replicas


def _pods_of(workload: Workload, live: Document, objects: Objects) -> list[Pod]:
    written = value_at(live, ("spec", "selector")) or {}
    selector = typed({"matchLabels": written} if workload.kind == "ReplicationController" else written, LabelSelector)
    pods = (typed(one, Pod) for one in objects.pods(workload.namespace, selector.match_labels))
    maker = "ReplicaSet" if workload.kind == "Deployment" else workload.kind
    return [
        pod for pod in pods if selector.matches(pod.metadata.labels) and pod.controller and pod.controller.kind == maker
    ]


def _tally(pods: list[Pod], wanted: int) -> Sighting:
    present = [pod for pod in pods if not pod.terminating and pod.status.phase != "Failed"]
    nodes = sorted(pod.spec.node_name for pod in present if pod.spec.node_name)
    if waiting := [pod for pod in present if not pod.spec.node_name]:
        recorded = find_condition(waiting[-1].status.conditions, "PodScheduled", "False")
        said = f" ({quoted(recorded.message)})" if recorded and recorded.message else ""
        return Sighting(placed=False, text=f"no node for {listing((pod.name for pod in waiting), 3)}{said}")
    if len(nodes) < wanted:
        return Sighting(placed=False, text=f"only {len(nodes)} of {count(wanted, 'pod')} can be seen")
    return Sighting(placed=True, text=f"{count(len(nodes), 'pod')} on {listing(nodes) or 'no node'}")
