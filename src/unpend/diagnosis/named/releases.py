"""The stuck workloads of a Helm release, and the state in which Helm has left it."""

from collections.abc import Callable, Sequence

from unpend.catalog.causes.named_targets import RELEASE_FAILED, RELEASE_PENDING
from unpend.catalog.helm_releases import FAILURE_CLAUSES, ReleaseHistory, ReleaseRevision, find_release_of
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.dispatch import TargetDiagnosis, diagnose_workload
from unpend.diagnosis.findings import Finding, time_since
from unpend.diagnosis.named import common, ownership
from unpend.diagnosis.named.custom_resources import with_failures_of
from unpend.diagnosis.targets import RELEASE_KIND, QueryTarget, make_not_found_error
from unpend.diagnosis.visibility import explain_incomplete_answer
from unpend.model.meta import ApiObject, ObjectMeta
from unpend.model.objects.custom_resources import CustomResource
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Deployment, Job
from unpend.text.english import format_duration, format_list
from unpend.text.notes import Note
from unpend.view import ClusterView

# Is given the name and the namespace of a release.
HistoryReader = Callable[[str, str], ReleaseHistory]


def diagnose_named_release(view: ClusterView, target: QueryTarget, read_history: HistoryReader) -> TargetDiagnosis:
    """Without a namespace, it takes each release of that name that objects tell of."""
    cluster, name = view.cluster, target.name or ""
    objects_by_release = _group_by_release(cluster)
    namespaces = sorted(namespace for release, namespace in objects_by_release if release == name)
    if target.namespace or not namespaces:
        namespaces = [target.namespace or view.origin.default_namespace]
    diagnoses = []
    for namespace in namespaces:
        objects = objects_by_release.get((name, namespace), [])
        history = read_history(name, namespace)
        release = _make_release(name, namespace)
        if objects or history.revisions or history.why_unread:
            diagnoses.append(_diagnose_release(view, target, release, objects, history))
        elif why_unread := cluster.why_unread(Deployment, namespace):
            diagnoses.append(TargetDiagnosis([common.make_unseen_finding(release, f"what {target} holds", why_unread)]))
    if not diagnoses:
        others = (_make_release(*key) for key in objects_by_release)
        raise make_not_found_error(cluster, target._replace(kind="Helm release"), others)
    return common.merge_diagnoses(diagnoses)


def _group_by_release(cluster: Cluster) -> dict[tuple[str, str], list[ApiObject]]:
    """Groups the objects that Helm itself made. What these own follows them, whatever its own labels say."""
    groups: dict[tuple[str, str], list[ApiObject]] = {}
    for item in (*ownership.list_pods_and_workloads(cluster), *cluster.inventory.custom_resources):
        if item.controller and cluster.find_owner(item.controller, item.namespace):
            continue
        if release := find_release_of(item):
            groups.setdefault(release, []).append(item)
    return groups


def _make_release(name: str, namespace: str) -> CustomResource:
    return CustomResource(ObjectMeta(name, namespace), kind_name=RELEASE_KIND)


def _diagnose_release(
    view: ClusterView, target: QueryTarget, release: ApiObject, objects: Sequence[ApiObject], history: ReleaseHistory
) -> TargetDiagnosis:
    cluster = view.cluster
    members = {*objects, *ownership.list_descendants(cluster, objects)}
    findings = common.diagnose_members(view, target, members.__contains__)
    findings = with_failures_of(view, (item for item in objects if isinstance(item, CustomResource)), findings)
    if history.revisions and (state := _diagnose_history(view, release, history)):
        # The hook that failed the release matters however long ago that was.
        told = {finding.subject for finding in findings}
        jobs = (item for item in objects if isinstance(item, Job) and item.failure and item not in told)
        findings = [*findings, *filter(None, (diagnose_workload(view, job) for job in jobs)), state]
    # A user whose helm may not tell is no worse off than one who has no helm: the workloads are judged alone.
    if history.why_unread and not (history.is_forbidden and objects) and not common.has_stuck(findings):
        question = f"in what state Helm left release {release.name}"
        findings = [*findings, common.make_unseen_finding(release, question, history.why_unread)]
    if not findings and (why_unread := explain_incomplete_answer(cluster, QueryTarget(release.namespace))):
        findings = [common.make_unseen_finding(release, f"whether all of release {release.name} runs", why_unread)]
    if findings:
        return TargetDiagnosis(findings)
    pods = [item for item in members if isinstance(item, Pod) and not item.is_finished]
    readiness = common.describe_ready_pods(pods) if pods else "it has no running pods here"
    record = "Helm's own record of it was not read."
    if history.why_unread:
        record = f"Whether Helm left it pending or failed was not checked, because {history.why_unread}."
    elif history.revisions:
        record = f"Revision {history.revisions[-1].revision} is {history.revisions[-1].status}."
    return TargetDiagnosis([], Note(f"Nothing is stuck in release {release.full_name}: {readiness}. {record}"))


def _diagnose_history(view: ClusterView, release: ApiObject, history: ReleaseHistory) -> Finding | None:
    last = history.revisions[-1]
    if last.status == "deployed":
        return None
    elapsed = time_since(view.cluster, last.updated)
    when = f" {format_duration(elapsed)} ago" if elapsed is not None else ""
    state = f"Helm left release {release.name} {last.status}{when}, at revision {last.revision}"
    brief = f"Helm left it {last.status}"
    if last.status.startswith("pending-"):
        sentence = f"{state}, and refuses to upgrade it while it is so."
        note = _advise_on_pending_release(release, history)
        return common.make_object_finding(release, "starting", RELEASE_PENDING, sentence, brief, note)
    if last.status == "uninstalling":
        command = history.build_command("uninstall", release.name, "--no-hooks")
        note = Note("If no helm is still running, and its hooks may be skipped, finish deleting it:", command)
        return common.make_object_finding(release, "terminating", RELEASE_PENDING, f"{state}.", brief, note)
    # Helm's own words may quote the values, so only what is recognized in them is told.
    clauses = [clause for fragment, clause in FAILURE_CLAUSES.items() if fragment in last.description]
    sentence = f"{state}: {format_list(clauses)}." if clauses else f"{state}."
    notes = [Note("For Helm's own words, which may quote your values:", history.build_command("history", release.name))]
    if earlier := _find_last_deployed(history):
        command = history.build_command("rollback", release.name, str(earlier.revision))
        notes.append(Note(f"Repair the cause and upgrade again, or go back to revision {earlier.revision}:", command))
    else:
        notes.append(Note("Repair the cause, and run helm upgrade --install again."))
    return common.make_object_finding(release, "failed", RELEASE_FAILED, sentence, brief, *notes)


def _advise_on_pending_release(release: ApiObject, history: ReleaseHistory) -> Note:
    condition = "If no helm is still working on it, in a pipeline for instance,"
    if earlier := _find_last_deployed(history):
        command = history.build_command("rollback", release.name, str(earlier.revision))
        return Note(f"{condition} go back to revision {earlier.revision}, and then upgrade again:", command)
    # A rollback to the pending revision itself applies it once more, and deletes nothing.
    revision = history.revisions[-1].revision
    command = history.build_command("rollback", release.name, str(revision))
    return Note(f"No revision was ever deployed. {condition} apply revision {revision} again, which frees it:", command)


def _find_last_deployed(history: ReleaseHistory) -> ReleaseRevision | None:
    """A failed revision may be marked superseded too, so one that is still marked deployed comes first."""
    for status in ("deployed", "superseded"):
        if revisions := [revision for revision in history.revisions[:-1] if revision.status == status]:
            return revisions[-1]
    return None
