"""Adds to a finding what its revision changed."""

from dataclasses import replace

from unpend.catalog.template_fields import CHECKSUM_FIELD, RESTART_FIELD, UNSEEN_BY_SCHEDULER
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.changes import phrases
from unpend.diagnosis.changes.differences import Difference
from unpend.diagnosis.changes.history import Comparison, compare_with_last_good, find_start, list_history
from unpend.diagnosis.changes.suspects import list_suspects, select_obstacles
from unpend.diagnosis.findings import ChangedField, Finding, RevisionChange
from unpend.model.objects.workloads import ControllerRevision, PodController
from unpend.text.english import format_count, join_sentences, upper_first
from unpend.text.notes import Note
from unpend.view import ClusterView


def with_revision_change(view: ClusterView, finding: Finding, workload: PodController) -> Finding:
    """Leaves the finding as it is if no other revision of the workload ran, or if its own is not to blame."""
    cluster = view.cluster
    comparison = compare_with_last_good(cluster, workload, finding.subject)
    if comparison is None or finding.verdict == "terminating":
        return finding
    obstacles = select_obstacles(comparison.differences, list_suspects(finding))
    others = [difference for difference in comparison.differences if difference not in obstacles]
    differences = sorted(obstacles + others, key=lambda difference: difference.is_incidental)
    is_cleared = finding.verdict == "unschedulable" and _is_unseen_by_scheduler(differences)
    change = RevisionChange(
        summary=join_sentences(
            _describe_change(cluster, workload, comparison, differences, is_cleared=is_cleared),
            _describe_good_revision(cluster, workload, comparison),
        ),
        fields=tuple(map(_to_changed_field, differences)),
        revision=comparison.stuck.number,
        since=find_start(list_history(cluster, workload), comparison.stuck),
    )
    finding = replace(finding, revision_change=change)
    if comparison.good.template or is_cleared or comparison.good is list_history(cluster, workload)[0]:
        return finding
    arguments = ("rollout", "history", f"{workload.kind.lower()}/{workload.name}")
    command = view.origin.build_kubectl_command(*arguments, namespace=workload.namespace)
    return finding.with_notes([Note("To go back with kubectl rollout undo, look up the revision's number:", command)])


def _is_unseen_by_scheduler(differences: list[Difference]) -> bool:
    return all(difference.is_incidental or difference.keys[0] in UNSEEN_BY_SCHEDULER for difference in differences)


def _to_changed_field(difference: Difference) -> ChangedField:
    if difference.may_be_secret:
        return ChangedField(difference.path, None, None)
    return ChangedField(difference.path, difference.before, difference.after)


def _describe_change(
    cluster: Cluster,
    workload: PodController,
    comparison: Comparison,
    differences: list[Difference],
    *,
    is_cleared: bool,
) -> str:
    stuck, good = comparison.stuck, comparison.good
    history = list_history(cluster, workload)
    subject = phrases.name_revision(stuck, "the new revision" if stuck is history[0] else "this pod's revision")
    if history.index(good) > history.index(stuck) + 1 and good.number:
        subject = f"compared with revision {good.number}, {subject}"
    if not differences and not (good.template and stuck.template):
        why_unread = (
            cluster.why_unread_or_omitted(ControllerRevision, workload.namespace) or "its template is not known"
        )
        return f"What {subject} changed cannot be told, because {why_unread}."
    subject = upper_first(subject)
    fields = {difference.field for difference in differences}
    telling = [difference for difference in differences if not difference.is_incidental]
    if not telling:
        return f"{subject} {_explain_incidental_change(fields)}."

    names_container = phrases.has_several_containers(stuck)
    first = f"{subject} {phrases.describe_difference(telling[0], names_container=names_container)}"
    sentences = [f"{first}, which is not what keeps it waiting." if is_cleared else f"{first}."]
    if len(telling) == 2:
        sentences.append(f"It also {phrases.describe_difference(telling[1], names_container=names_container)}.")
    elif telling[1:]:
        sentences.append(f"It also changed {phrases.list_fields(telling[1:], names_container=names_container)}.")
    if CHECKSUM_FIELD in fields and not is_cleared:
        sentences.append("A checksum annotation shows that a ConfigMap or Secret changed with it.")
    return join_sentences(*sentences)


def _explain_incidental_change(fields: set[str]) -> str:
    if CHECKSUM_FIELD in fields:
        return "changed only a checksum annotation, so what differs is the content of a ConfigMap or Secret"
    if RESTART_FIELD in fields:
        return "only restarted the pods (kubectl rollout restart), so what differs is outside the template"
    return "changed nothing that bears on its pods"


def _describe_good_revision(cluster: Cluster, workload: PodController, comparison: Comparison) -> str:
    good = comparison.good
    pods = format_count(len(good.well_pods), "pod")
    if good is list_history(cluster, workload)[0]:
        rolled_back = "The template has since been rolled back"
        return f"{rolled_back}, and runs well on {pods}." if good.well_pods else f"{rolled_back}."
    name = upper_first(phrases.name_revision(good, "the revision before"))
    if good.well_pods:
        return f"{name} still runs well on {pods}."
    return f"{name} ran before, and has no pods left." if comparison.is_proven else f"{name} has no pods left."
