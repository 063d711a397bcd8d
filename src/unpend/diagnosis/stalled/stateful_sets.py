"""What a StatefulSet does about a stuck pod: it keeps it although the template has changed, and holds back others."""

from dataclasses import replace

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.starting.reported_failures import IMAGE_REASONS
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import REVISION_HASH_LABEL, PodController, StatefulSet
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.controllers.replica_counts import count_missing_pods
from unpend.simulation.controllers.stateful_sets import (
    creates_pods_in_order,
    is_below_partition,
    read_ordinal,
    read_partition,
)
from unpend.text.english import format_count, format_quote, join_sentences
from unpend.text.notes import Note, NoteKind
from unpend.view import ClusterView


def with_stateful_set_state(view: ClusterView, finding: Finding, pod: Pod, stateful_set: StatefulSet) -> Finding:
    """Adds to the finding for one of the StatefulSet's pods."""
    # Deleting a pod that is being deleted, or one on a silent node, brings no new pod.
    if _is_outdated(pod, stateful_set) and not pod.is_terminating and not _blames_node(finding):
        finding = _with_outdated_revision(view, finding, pod, stateful_set)
    if waiting := _count_waiting_pods(view.cluster, pod, stateful_set):
        verb = "is" if waiting == 1 else "are"
        later = f"{format_count(waiting, 'later pod')} of the StatefulSet {verb} not created until this one is ready."
        finding = finding.with_opening(finding.cause.headline, join_sentences(finding.cause.detail, later))
    return finding


def _blames_node(finding: Finding) -> bool:
    return finding.root_cause is not None and finding.root_cause.ref.kind == "Node"


def _get_revision(pod: Pod) -> str:
    return pod.metadata.labels.get(REVISION_HASH_LABEL, "")


def _is_outdated(pod: Pod, stateful_set: StatefulSet) -> bool:
    newest = stateful_set.status.update_revision
    return bool(newest) and _get_revision(pod) not in ("", newest)


def _with_outdated_revision(view: ClusterView, finding: Finding, pod: Pod, stateful_set: StatefulSet) -> Finding:
    opening = f"Pod {pod.name} is from an older revision than the template of StatefulSet {stateful_set.name}"
    is_abandoned = _get_revision(pod) != stateful_set.status.current_revision
    partition = read_partition(stateful_set)
    is_held = is_below_partition(stateful_set, pod)
    if is_held and not is_abandoned:
        text = f"{opening}. The partition of {partition} keeps it there, even if it is deleted, until you lower that."
        return finding.with_notes([Note(text)])
    if not is_held and view.cluster.cached(_has_unready_updated_pod, stateful_set):
        return finding.with_notes([Note(f"{opening}. A pod of the new revision is not ready either.")])

    kept = f"{opening}, and {_explain_keeping(stateful_set, is_held=is_held)}."
    new_image = "" if is_held else find_new_image(pod, stateful_set)
    image_change = f"The template now has the image {format_quote(new_image)}." if new_image else ""
    note = _advise_on_deletion(view, pod, stateful_set, is_held=is_held)
    cause = finding.cause._replace(key=(finding.cause.key, _get_revision(pod)))
    # A pod of the revision that the rollout started from may fail for a reason that the change does not touch.
    if finding.verdict != "unschedulable" and (is_abandoned or image_change):
        detail = join_sentences(image_change, cause.summary)
        cause = cause._replace(headline=kept, detail=detail, shared=None, brief="keeps a broken pod of an old revision")
    else:
        cause = cause._replace(detail=join_sentences(cause.detail, kept))
    # Advice on the old image would ask for a correction that has been made.
    notes = () if image_change and _lacks_image(pod) else finding.notes
    return replace(finding, cause=cause, notes=(note, *notes))


def _advise_on_deletion(view: ClusterView, pod: Pod, stateful_set: StatefulSet, *, is_held: bool) -> Note:
    if not is_held and (refusal := view.cluster.cached(_find_refusal, stateful_set)):
        text = f"Deleting the pod is not enough, as a new one from the present template would be refused: {refusal}."
        return Note(text, kind=NoteKind.UNCHECKED_FIX)
    revision = "the revision that its partition keeps" if is_held else "the present template"
    text = f"If {revision} is right, delete the pod. It comes back from that, with the same claims:"
    command = view.origin.build_kubectl_command("delete", "pod", pod.name, namespace=pod.namespace)
    return Note(text, command, NoteKind.GENERAL if is_held else NoteKind.UNCHECKED_FIX)


def _find_refusal(cluster: Cluster, stateful_set: StatefulSet) -> str:
    """Why the API server would refuse a new pod, or nothing. A namespace's rules may be newer than its pods."""
    target = FixTarget(cluster, stateful_set)
    try:
        target.build_pod(cluster, target.template)
        target.check_pod_security(cluster, target.template)
    except AdmissionError as error:
        return str(error)
    return ""


def _lacks_image(pod: Pod) -> bool:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return any(status.state.waiting and status.state.waiting.reason in IMAGE_REASONS for status in statuses)


def _explain_keeping(stateful_set: StatefulSet, *, is_held: bool) -> str:
    if stateful_set.spec.update_strategy.type == "OnDelete":
        return "the strategy OnDelete replaces no pod by itself"
    if is_held:
        return "no pod below the partition is replaced by itself"
    if creates_pods_in_order(stateful_set):
        return "the controller never replaces a pod that is not ready"
    return "the controller has not replaced it"


def find_new_image(pod: Pod, workload: PodController) -> str:
    """An image that the template has in place of one of the pod's. Empty if there is none."""
    template = workload.template_spec
    images = {container.name: container.image for container in template.init_containers + template.containers}
    for container in pod.spec.init_containers + pod.spec.containers:
        image = images.get(container.name)
        # A webhook may point images at a mirror, which changes only what is before the last slash.
        if image and image.rpartition("/")[2] != container.image.rpartition("/")[2]:
            return image
    return ""


def _has_unready_updated_pod(cluster: Cluster, stateful_set: StatefulSet) -> bool:
    newest = stateful_set.status.update_revision
    return any(_get_revision(pod) == newest and not pod.is_ready for pod in cluster.pods_of(stateful_set))


def _count_waiting_pods(cluster: Cluster, pod: Pod, stateful_set: StatefulSet) -> int:
    """How many pods with higher ordinals the controller has yet to create."""
    ordinal = read_ordinal(pod)
    if ordinal is None or not creates_pods_in_order(stateful_set):
        return 0
    later = stateful_set.spec.ordinals.start + stateful_set.spec.replicas - ordinal - 1
    return max(min(later, cluster.cached(count_missing_pods, stateful_set)), 0)
