"""What a Deployment does about its stuck pods: it times out and rolls nothing back, or it is paused."""

from datetime import timedelta

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.findings import Finding, time_since
from unpend.model.meta import ApiObject, find_condition
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Deployment
from unpend.simulation.controllers.revisions import has_several_revisions, read_revision
from unpend.text.english import format_duration, join_sentences
from unpend.text.notes import Note
from unpend.view import ClusterView


def with_rollout_state(view: ClusterView, finding: Finding, deployment: Deployment) -> Finding:
    """Adds to the finding for one of the Deployment's pods or ReplicaSets."""
    notes = []
    if has_timed_out(deployment) and not _is_of_earlier_revision(view.cluster, finding.subject, deployment):
        timeout = describe_timeout(view.cluster, deployment)
        advice = advise_on_timeout(view, deployment)
        if advice and has_several_revisions(view.cluster, deployment):
            # What they changed, and the way back, are told with the finding and among its fixes.
            notes.append(Note(timeout))
        else:
            # Where there is nothing to go back to, the time-out changes nothing for the reader.
            notes += (Note(join_sentences(timeout, note.text), note.command) for note in advice)
    if deployment.spec.paused:
        notes.append(advise_resuming(view, deployment))
    return finding.with_notes(notes)


def _is_of_earlier_revision(cluster: Cluster, subject: ApiObject, deployment: Deployment) -> bool:
    owner = subject.controller
    replica_set = cluster.find_owner(owner, subject.namespace) if owner and isinstance(subject, Pod) else subject
    return replica_set is not None and 0 < read_revision(replica_set) < read_revision(deployment)


def has_timed_out(deployment: Deployment) -> bool:
    """Whether the present rollout has passed its progress deadline, and is still unfinished."""
    spec, status = deployment.spec, deployment.status
    condition = find_condition(status.conditions, "Progressing", "False")
    if condition is None or condition.reason != "ProgressDeadlineExceeded" or not spec.replicas:
        return False
    # The condition is about the spec that the controller last saw.
    if 0 < status.observed_generation < deployment.metadata.generation:
        return False
    return not spec.replicas == status.replicas == status.updated_replicas == status.available_replicas


def describe_timeout(cluster: Cluster, deployment: Deployment) -> str:
    condition = find_condition(deployment.status.conditions, "Progressing", "False")
    elapsed = time_since(cluster, condition.last_transition_time if condition else None)
    when = f" {format_duration(elapsed)} ago" if elapsed and elapsed > timedelta(0) else ""
    deadline = format_duration(timedelta(seconds=deployment.spec.progress_deadline_seconds))
    return (
        f"The rollout timed out{when}, after {deadline} without progress (ProgressDeadlineExceeded), and Kubernetes "
        "rolls nothing back."
    )


def advise_on_timeout(view: ClusterView, deployment: Deployment) -> list[Note]:
    """Empty for a first revision, which has nothing to go back to."""
    if read_revision(deployment) <= 1:
        return []
    arguments = ("rollout", "history", f"deployment/{deployment.name}")
    command = view.origin.build_kubectl_command(*arguments, namespace=deployment.namespace)
    return [Note("If an earlier revision ran well, kubectl rollout undo goes back to it. To list them:", command)]


def advise_resuming(view: ClusterView, deployment: Deployment) -> Note:
    arguments = ("rollout", "resume", f"deployment/{deployment.name}")
    text = (
        f"Deployment {deployment.name} is paused, so no change of its template is rolled out. Find out why it was "
        "paused, and then resume it:"
    )
    return Note(text, view.origin.build_kubectl_command(*arguments, namespace=deployment.namespace))
