"""Waits until every pod that a fix was for has been created, and has a node."""

from collections.abc import Sequence
from typing import NamedTuple

from unpend.applying import console, polling
from unpend.applying.object_client import Document, ObjectClient
from unpend.cluster.cluster import Cluster
from unpend.fixes.proposal import Proposal
from unpend.model.documents import from_document
from unpend.model.fixes import Change, reference_to
from unpend.model.meta import ApiObject, find_condition
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Job, PodController, ReplicaSet
from unpend.model.patches import value_at
from unpend.model.selectors import LabelSelector
from unpend.text.english import format_count, format_list, format_quote
from unpend.view import ClusterView

_MOST_PODS_NAMED = 20


class PlacementStatus(NamedTuple):
    """Whether a workload's pods have nodes, and a few words on where they are or what they wait for."""

    placed: bool
    text: str
    pods: Sequence[Pod] = ()


class PlacementWatch:
    """Watches the stuck workload, and the controllers of the pods that were evicted for it.

    A CronJob's Job stands for all its Jobs, unless the user asked about that one. The view is from before the fix.
    """

    def __init__(self, proposal: Proposal, view: ClusterView, client: ObjectClient, *, is_for_one_job: bool) -> None:
        self._proposal = proposal
        self._view = view
        self._client = client
        self._is_for_one_job = is_for_one_job

    def wait(self, seconds: float) -> bool:
        """Prints where the pods went, and returns whether all got a node in time."""
        console.print_lines(f"Waiting up to {seconds:g}s for the pods to be placed...")
        for _ in polling.poll_with_backoff(seconds):
            statuses = self._fetch_statuses()
            all_placed = all(status.placed for status in statuses.values())
            if all_placed:
                break
        if all_placed:
            console.print_lines("Placed:")
        else:
            console.print_lines(f"The fix was written, but after {seconds:g}s not every pod is placed:")
        console.print_indented(f"{name}: {status.text}" for name, status in statuses.items())
        if all_placed and (self._proposal.is_suggestion or self._proposal.to_revision is not None):
            self._print_what_was_not_seen([pod for status in statuses.values() for pod in status.pods])
        return all_placed

    def _fetch_statuses(self) -> dict[str, PlacementStatus]:
        statuses = self._fetch_subject_statuses()
        for workload in _list_evicted_workloads(self._proposal, self._view.cluster):
            statuses[str(reference_to(workload))] = self._fetch_status(workload)
        if all(status.placed for status in statuses.values()) and (left_over := self._fetch_left_over_pods()):
            statuses["From before the fix"] = _summarize_pods(left_over, 0)
        return statuses

    def _fetch_subject_statuses(self) -> dict[str, PlacementStatus]:
        subject = self._proposal.subject
        reference = reference_to(subject)
        owner = subject.controller
        is_deleted = Change("delete", reference) in self._proposal.changes
        if isinstance(subject, Job) and is_deleted and (self._is_for_one_job or not owner):
            return {str(reference): PlacementStatus(placed=True, text="it has been deleted")}
        is_one_of_many_jobs = (
            isinstance(subject, Job) and owner and owner.kind == "CronJob" and not self._is_for_one_job
        )
        # A controller of ReplicaSets, such as an Argo Rollout, makes another for the new template.
        if owner is None or not (is_one_of_many_jobs or isinstance(subject, ReplicaSet)):
            return {str(reference): self._fetch_status(subject)}
        statuses = {}
        for live in self._client.list_objects(reference, {}):
            sibling = from_document(live, Job if isinstance(subject, Job) else ReplicaSet)
            if sibling.controller and sibling.controller.is_same_as(owner) and not _wants_no_pods(sibling):
                statuses[str(reference_to(sibling))] = _fetch_workload_status(sibling, live, self._client)
        if isinstance(subject, Job) and not is_deleted and str(reference) not in statuses:
            statuses[str(reference)] = self._fetch_status(subject)
        nothing_waits = PlacementStatus(placed=is_deleted, text="it has nothing to run now")
        return statuses or {f"{owner.kind} {subject.namespace}/{owner.name}": nothing_waits}

    def _fetch_status(self, subject: ApiObject) -> PlacementStatus:
        if isinstance(subject, Pod) and subject.controller:
            return self._fetch_replacement_status(subject)
        live = self._client.fetch(reference_to(subject))
        if live is None:
            return PlacementStatus(placed=False, text="it does not exist")
        if isinstance(subject, PodController):
            return _fetch_workload_status(from_document(live, type(subject)), live, self._client)
        return _summarize_pods([from_document(live, Pod)], 1)

    def _fetch_replacement_status(self, stuck_pod: Pod) -> PlacementStatus:
        """Watches a pod whose controller unpend cannot read.

        That controller may give the next pod another name, so each of its pods counts that had no node before the fix.
        """
        placed_before = {pod.metadata.uid for pod in self._view.cluster.siblings_of(stuck_pod) if pod.spec.node_name}
        pods = self._client.list_pods(stuck_pod.namespace, {})
        siblings = [pod for pod in pods if pod.controller == stuck_pod.controller]
        return _summarize_pods([pod for pod in siblings if pod.metadata.uid not in placed_before], 1)

    def _fetch_left_over_pods(self) -> list[Pod]:
        """Returns the pods that were stuck and still are. Those of a deleted Job are no workload's any more."""
        stuck_uids = {pod.metadata.uid for pod in self._proposal.unscheduled_pods}
        if not stuck_uids:
            return []
        pods = self._client.list_pods(self._proposal.subject.namespace, {})
        return [pod for pod in pods if pod.metadata.uid in stuck_uids and pod.is_active and not pod.spec.node_name]

    def _print_what_was_not_seen(self, pods: Sequence[Pod]) -> None:
        subject = self._proposal.subject
        name = f"{subject.kind.lower()}/{subject.name}"
        ready_count = sum(pod.is_ready for pod in pods)
        console.print_lines(
            "",
            f"Placed is not the same as running well. Ready so far: {ready_count} of {format_count(len(pods), 'pod')}.",
            "unpend has not waited to see whether the containers keep running. In a few minutes, ask again:",
            f"  {self._view.origin.build_unpend_command(name, namespace=subject.namespace)}",
        )


def _list_evicted_workloads(proposal: Proposal, cluster: Cluster) -> list[ApiObject]:
    workloads = []
    for change in proposal.changes:
        if change.action != "evict":
            continue
        pod = cluster.get(Pod, change.object.name, change.object.namespace or "")
        if pod is None or pod.controller is None:
            continue
        if controller := cluster.find_owner(pod.controller, pod.namespace):
            workloads.append(controller)
    return workloads


def _wants_no_pods(workload: PodController) -> bool:
    if isinstance(workload, Job):
        return bool(workload.metadata.deletion_timestamp or workload.is_complete or workload.failure)
    return not workload.spec.replicas


def _fetch_workload_status(workload: PodController, live: Document, client: ObjectClient) -> PlacementStatus:
    """`live` is the whole of `workload`, with the fields that the model does not have."""
    status = workload.status
    if isinstance(workload, Job) and (job_status := _judge_idle_job(workload)):
        return job_status
    if not isinstance(workload, Job) and status.observed_generation < workload.metadata.generation:
        return PlacementStatus(placed=False, text="its controller has not seen the change")
    if failure := find_condition(status.conditions, "ReplicaFailure", "True"):
        return PlacementStatus(placed=False, text=format_quote(failure.message))
    placement = _summarize_pods(_fetch_pods(workload, live, client), _count_desired_pods(workload))
    updated_count, count_to_update = _count_rollout(workload, live)
    if placement.placed and updated_count < count_to_update:
        text = f"{placement.text}, but the rollout has made only {updated_count} of its {count_to_update}"
        return PlacementStatus(placed=False, text=text)
    return placement


def _judge_idle_job(job: Job) -> PlacementStatus | None:
    """None if the Job should have pods now."""
    if job.is_complete:
        return PlacementStatus(placed=True, text="it has run to completion")
    if job.failure:
        return PlacementStatus(placed=False, text=f"it has failed ({format_quote(job.failure.message)})")
    if job.spec.suspend:
        return PlacementStatus(placed=False, text="it is suspended, so its pods are not created")
    return None


def _count_desired_pods(workload: PodController) -> int:
    spec = workload.spec
    if workload.kind == "Job":
        return min(spec.parallelism, (spec.completions or spec.parallelism) - workload.status.succeeded)
    if workload.kind == "DaemonSet":
        return workload.status.desired_number_scheduled
    return spec.replicas


def _count_rollout(workload: PodController, live: Document) -> tuple[int, int]:
    """Returns how many pods have the current template, and how many the controller will give it by itself."""
    spec, status = workload.spec, workload.status
    if spec.paused or spec.update_strategy.type == "OnDelete":
        return 0, 0
    if workload.kind == "DaemonSet":
        return value_at(live, ("status", "updatedNumberScheduled")) or 0, status.desired_number_scheduled
    if workload.kind in ("Deployment", "StatefulSet"):
        limits = spec.update_strategy.rolling_update
        return status.updated_replicas, spec.replicas - (limits.partition if limits else 0)
    return 0, 0


def _fetch_pods(workload: PodController, live: Document, client: ObjectClient) -> list[Pod]:
    selector_document = value_at(live, ("spec", "selector")) or {}
    if workload.kind == "ReplicationController":
        selector_document = {"matchLabels": selector_document}
    selector = from_document(selector_document, LabelSelector)
    pods = client.list_pods(workload.namespace, selector.match_labels)
    selected = [pod for pod in pods if selector.matches(pod.metadata.labels)]
    owner_kind = "ReplicaSet" if workload.kind == "Deployment" else workload.kind
    return [pod for pod in selected if pod.controller and pod.controller.kind == owner_kind]


def _summarize_pods(pods: list[Pod], desired_count: int) -> PlacementStatus:
    counted = [pod for pod in pods if not pod.is_terminating and pod.status.phase != "Failed"]
    if unscheduled := [pod for pod in counted if not pod.spec.node_name]:
        return PlacementStatus(placed=False, text=_describe_unscheduled(unscheduled))
    nodes = sorted(pod.spec.node_name for pod in counted)
    if len(nodes) < desired_count:
        text = f"{desired_count - len(nodes)} of {format_count(desired_count, 'pod')} not created"
        return PlacementStatus(placed=False, text=text)
    text = f"{format_count(len(nodes), 'pod')} on {format_list(nodes) or 'no node'}"
    return PlacementStatus(placed=True, text=text, pods=counted)


def _describe_unscheduled(pods: list[Pod]) -> str:
    text = f"no node for {format_list((pod.name for pod in pods), _MOST_PODS_NAMED)}"
    condition = find_condition(pods[-1].status.conditions, "PodScheduled", "False")
    if condition and condition.message:
        text += f" ({format_quote(condition.message)})"
    return text
