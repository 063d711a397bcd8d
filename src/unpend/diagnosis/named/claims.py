"""The pods that wait for a PersistentVolumeClaim, and the state of the claim itself."""

from collections.abc import Sequence
from functools import partial

from unpend.catalog.causes.named_targets import CLAIM_IN_USE
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.dispatch import TargetDiagnosis
from unpend.diagnosis.findings import Finding, is_recent
from unpend.diagnosis.named import common
from unpend.diagnosis.targets import QueryTarget
from unpend.diagnosis.volumes.claims import diagnose_claim
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.objects.workloads import PodController
from unpend.model.templates import read_template_pod
from unpend.text.english import format_list
from unpend.text.notes import Note
from unpend.view import ClusterView


def diagnose_named_claim(view: ClusterView, target: QueryTarget) -> TargetDiagnosis:
    """Pods may wait for a claim that does not exist, so they come first."""
    cluster = view.cluster
    findings = common.diagnose_members(view, target, partial(_waits_for_claim, cluster, target))
    # A workload that lacks pods may hide that its claim is in trouble too.
    if any(finding.is_stuck and isinstance(finding.subject, Pod) for finding in findings):
        return TargetDiagnosis(findings)
    claims = [claim for claim in cluster.all(PersistentVolumeClaim) if common.is_named_by(target, claim)]
    if findings:
        return TargetDiagnosis(
            [*(item for claim in claims for item in _diagnose_claim(view, claim).findings), *findings]
        )
    return common.diagnose_each_match(view, target, PersistentVolumeClaim, partial(_diagnose_claim, view))


def _waits_for_claim(cluster: Cluster, target: QueryTarget, subject: ApiObject) -> bool:
    """A pod that has started has its volume, and whatever is wrong with it is not the claim's doing."""
    if target.namespace not in (None, subject.namespace):
        return False
    if isinstance(subject, Pod):
        return subject.status.phase == "Pending" and target.name in subject.claim_names
    if isinstance(subject, PodController) and not cluster.pods_of(subject) and subject.status.replicas == 0:
        return target.name in read_template_pod(subject).claim_names
    return False


def _diagnose_claim(view: ClusterView, claim: PersistentVolumeClaim) -> TargetDiagnosis:
    cluster = view.cluster
    users = [pod for pod in cluster.pods if pod.namespace == claim.namespace and claim.name in pod.claim_names]
    deleted_at = claim.metadata.deletion_timestamp
    if deleted_at and not is_recent(cluster, deleted_at):
        return TargetDiagnosis([_make_terminating_finding(view, claim, users)])
    if finding := diagnose_claim(view, claim):
        return TargetDiagnosis([finding])
    if why_unread := cluster.why_unread_or_omitted(Pod, claim.namespace):
        question = f"whether a pod waits for claim {claim.name}"
        return TargetDiagnosis([common.make_unseen_finding(claim, question, why_unread)])
    return TargetDiagnosis([], _describe_well_claim(claim, [pod for pod in users if not pod.is_finished]))


def _make_terminating_finding(view: ClusterView, claim: PersistentVolumeClaim, users: Sequence[Pod]) -> Finding:
    holders = [pod.name for pod in users if pod.spec.node_name]
    if holders:
        sentence = f"Claim {claim.name} was deleted, and stays as long as pod {format_list(holders, 3)} uses it."
        note = Note(
            "No new pod can use it. It goes with the last of those pods, and its data may go too: save that first."
        )
    else:
        finalizers = format_list(claim.metadata.finalizers) or "none"
        sentence = f"Claim {claim.name} was deleted and is still there. Its finalizers are: {finalizers}."
        note = Note("Repair the controller that owns them. For more:", common.build_describe_command(view, claim))
    return common.make_object_finding(claim, "terminating", CLAIM_IN_USE, sentence, "was deleted, and is held", note)


def _describe_well_claim(claim: PersistentVolumeClaim, users: Sequence[Pod]) -> Note:
    if claim.metadata.deletion_timestamp:
        return Note(f"Claim {claim.full_name} is being deleted.")
    if not claim.spec.volume_name and not users:
        return Note(f"Claim {claim.full_name} gets its volume when a pod first uses it, and none does yet.")
    state = f"is bound to volume {claim.spec.volume_name}" if claim.spec.volume_name else "has no volume yet"
    usage = f"it is used by {format_list((pod.name for pod in users), 3)}" if users else "no pod uses it"
    return Note(f"Claim {claim.full_name} {state}, and {usage}.")
