"""The finding for a pod that runs and is not ready."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from unpend.catalog.causes import containers as causes
from unpend.catalog.waiting_times import NORMAL_WAIT
from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import split_image
from unpend.diagnosis.causes import Cause, DescribedBlocker
from unpend.diagnosis.findings import Finding, make_finding
from unpend.diagnosis.running import ages, logs, replicas
from unpend.messages.containers.container import ContainerFailure, FailingContainer, PodContainer
from unpend.messages.containers.failures import is_running_unready
from unpend.messages.containers.readiness import explain_readiness_gates, explain_unready_container
from unpend.model.meta import find_condition
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.text.english import format_duration, format_list, format_quote, join_sentences, upper_first
from unpend.text.notes import Note
from unpend.view import ClusterView

# Helpers that never end by themselves, by the name of the container or of its image.
_PROXY_NAMES = frozenset(
    ("istio-proxy", "linkerd-proxy", "kuma-sidecar", "daprd", "vault-agent", "cloud-sql-proxy", "cloudsql-proxy")
)


def diagnose_unready_pod(view: ClusterView, pod: Pod, containers: Sequence[PodContainer]) -> Finding | None:
    """For a Running pod that is not ready, and none of whose containers has crashed."""
    if any(container.has_completed and not container.is_init for container in containers):
        return _diagnose_partly_completed_pod(view, pod, containers)
    if waiting := [container for container in containers if container.status.state.waiting]:
        return _diagnose_waiting_container(view, waiting[0], containers)
    if unready := list(filter(is_running_unready, containers)):
        return _diagnose_unready_containers(view, pod, unready)
    if not containers or not all(container.status.ready or container.has_completed for container in containers):
        return None
    if failure := explain_readiness_gates(pod):
        finding = _make_unready_finding(view.cluster, pod, failure)
        return _judge_age(view.cluster, finding, failure, ages.find_time_containers_became_ready(pod))
    return _diagnose_stale_condition(view, pod)


def _diagnose_unready_containers(view: ClusterView, pod: Pod, containers: list[PodContainer]) -> Finding:
    """The cause is the container that has been due for the longest."""
    cluster = view.cluster
    due_times = [ages.compute_end_of_delays(container) for container in containers]
    due, first = min(zip(due_times, containers, strict=True), key=lambda pair: pair[0].timestamp() if pair[0] else 0)
    failure = explain_unready_container(first)
    others = [explain_unready_container(container) for container in containers if container is not first]
    finding = _make_unready_finding(cluster, pod, failure, first.name)
    finding = replace(finding, cause=finding.cause._replace(failing=FailingContainer(first, failure)))
    finding = finding.with_blockers(DescribedBlocker("other", each.clause) for each in (failure, *others))
    finding = _judge_age(cluster, finding, failure, due)
    if not finding.is_stuck:
        return finding
    if finding.verdict == "unready" and (contrast := replicas.find_contrast(cluster, pod)):
        finding = finding.with_opening(finding.cause.headline, join_sentences(finding.cause.detail, contrast.sentence))
    return finding.with_notes(filter(None, [logs.advise_on_log(view, first, failure)]))


def _diagnose_waiting_container(
    view: ClusterView, waiting: PodContainer, containers: Sequence[PodContainer]
) -> Finding:
    """For a container that waits to be started again. In a new sandbox, the init containers run once more first."""
    pod = waiting.pod
    unfinished = (other for other in containers if other.is_init and other.status.state.running)
    if init := next((other for other in unfinished if not (other.spec.is_sidecar and other.status.ready)), None):
        clause = f"{waiting.title} waits for {init.title}, which runs again"
        command = view.origin.build_kubectl_command("logs", pod.name, "-c", init.name, namespace=pod.namespace)
    else:
        clause = f"{waiting.title} has not been started again ({format_quote(waiting.waiting_reason) or 'waiting'})"
        command = view.origin.build_kubectl_command("describe", "pod", pod.name, namespace=pod.namespace)
    failure = ContainerFailure(causes.CONTAINERS_UNREADY.code, clause, f"{waiting.name} has not been started again")
    finding = _make_unready_finding(view.cluster, pod, failure, waiting.name).with_notes([Note("For more:", command)])
    unready = find_condition(pod.status.conditions, "Ready")
    since = unready.last_transition_time if unready else None
    return _judge_age(view.cluster, finding, failure, since or ages.find_start(waiting))


def _diagnose_partly_completed_pod(view: ClusterView, pod: Pod, containers: Sequence[PodContainer]) -> Finding | None:
    """A pod is not ready once one of its containers has completed. That is normal while others still have work."""
    plain = [container for container in containers if not container.is_init]
    remaining = [container for container in plain if not container.has_completed]
    if not all(map(_is_proxy, remaining)):
        unready = list(filter(is_running_unready, remaining))
        return _diagnose_unready_containers(view, pod, unready) if unready else None
    if not remaining:
        return None
    names = format_list(container.name for container in remaining)
    failure = ContainerFailure(
        causes.SIDECAR_OUTLIVES_JOB.code,
        f"its work is done, but it cannot complete while {names} keeps running",
        f"its work is done, but {names} keeps running",
        "Make that container a sidecar, which is an init container with restartPolicy: Always. The kubelet then stops "
        "it after the others. If a mesh injects it, turn on the mesh's native sidecars.",
    )
    endings = (container.status.state.terminated for container in plain)
    done = max((ending.finished_at for ending in endings if ending and ending.finished_at), default=None)
    return _judge_age(view.cluster, _make_unready_finding(view.cluster, pod, failure), failure, done)


def _is_proxy(container: PodContainer) -> bool:
    image_name, _ = split_image(container.spec.image)
    return container.name in _PROXY_NAMES or image_name in _PROXY_NAMES


def _diagnose_stale_condition(view: ClusterView, pod: Pod) -> Finding | None:
    """The node controller marks the pods of a silent node as not ready, and a kubelet that returns may not undo it."""
    cluster, node_name = view.cluster, pod.spec.node_name
    node = cluster.get(Node, node_name)
    node_ready = find_condition(node.status.conditions, "Ready") if node else None
    if node_ready and node_ready.status != "True":
        return None
    failure = ContainerFailure(
        causes.STALE_READY_CONDITION.code,
        "its containers report that they are ready, but the pod is marked as not ready",
        "marked as not ready, though its containers are",
        f"If {node_name} is well, restart its kubelet or replace the pod.",
        "That happens when a node stops reporting, and it can last after the node is back.",
    )
    conditions = (node_ready, find_condition(pod.status.conditions, "Ready"))
    times = [condition.last_transition_time for condition in conditions if condition]
    finding = _make_unready_finding(cluster, pod, failure)
    return _judge_age(cluster, finding, failure, max(filter(None, times), default=pod.metadata.creation_timestamp))


def _make_unready_finding(cluster: Cluster, pod: Pod, failure: ContainerFailure, container_name: str = "") -> Finding:
    key = (failure.code, container_name)
    cause = Cause(f"{upper_first(failure.clause)}.", failure.detail, key, code=failure.code, brief=failure.brief)
    finding = make_finding(cluster, pod, "unready", cause).with_blockers([DescribedBlocker("other", failure.clause)])
    return finding.with_notes(failure.list_notes())


def _judge_age(cluster: Cluster, finding: Finding, failure: ContainerFailure, due: datetime | None) -> Finding:
    """`due` is when the pod should have been ready. It is stuck only some time after that."""
    now, cause = ages.get_reliable_time(cluster), finding.cause
    if now is None or due is None:
        why = "The dump has no nodes and no events" if now is None else "It has no timestamps"
        detail = join_sentences(cause.detail, f"{why}, so it cannot be told whether the pod has only just started.")
        return replace(finding.with_opening(cause.headline, detail), verdict="unknown")
    if now - due < NORMAL_WAIT:
        headline = f"It is not ready yet: {failure.clause}."
        detail = join_sentences(cause.detail, f"That is normal for another {format_duration(due + NORMAL_WAIT - now)}.")
        young = cause._replace(headline=headline, detail=detail, key=(cause.key, "young"))
        return replace(finding, cause=young, is_stuck=False, notes=())
    return finding
