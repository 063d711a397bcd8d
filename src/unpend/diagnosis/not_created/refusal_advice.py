"""What to do about a refusal, where no checked fix says it."""

from collections.abc import Iterator
from typing import NamedTuple

from unpend.diagnosis import typos
from unpend.messages.parsed import MessageReason
from unpend.messages.signatures.signature import Meaning
from unpend.model.meta import ApiObject
from unpend.model.objects.policies import ResourceQuota
from unpend.model.objects.workloads import Deployment, PodController
from unpend.model.templates import read_template_pod
from unpend.simulation.admission.quotas import ObjectQuotaError, find_unit
from unpend.text.english import format_quantity, join_sentences
from unpend.text.notes import Note, NoteKind, to_compact_json
from unpend.view import ClusterView

_SERVICE_ACCOUNT_MISSING = "service-account-missing"
POD_SECURITY = "pod-security"
QUOTA_EXCEEDED = "quota-exceeded"
QUOTA_AND_LIMIT_CAUSES = (QUOTA_EXCEEDED, "quota-needs-resources", "limit-range", "request-above-limit")
_RETRY_ANNOTATION = "unpend/retried-at"


class _KindMade(NamedTuple):
    """What a controller makes in place of pods, and the advice when a quota has no room for one more."""

    resource: str
    advice: str


_KINDS_MADE = {
    "Deployment": _KindMade(
        "replicasets",
        "Raise the quota, or delete ReplicaSets that want no pods and that you will not roll back to. A lower "
        "revisionHistoryLimit keeps fewer of them. To list them:",
    ),
    "CronJob": _KindMade(
        "jobs",
        "Raise the quota, or delete Jobs that have finished or are stuck. Lower history limits keep fewer finished "
        "ones. To list them:",
    ),
}


def _advise_on_quota_or_limit(
    view: ClusterView, workload: ApiObject, reason: MessageReason, meaning: Meaning
) -> Iterator[Note]:
    """The search for fixes gives the same remedies with their figures, and then they are left out."""
    cluster = view.cluster
    if isinstance(workload, PodController):
        yield from typos.explain_quantity_typos(view, read_template_pod(workload), workload)
    is_used_up = meaning.cause_code == QUOTA_EXCEEDED
    if is_used_up and (why_unread := cluster.why_unread_or_omitted(ResourceQuota, workload.namespace)):
        yield Note(f"That is how the quota stood at the last try. It may have changed since, but {why_unread}.")
    if is_used_up and (kind := _KINDS_MADE.get(workload.kind)):
        command = view.origin.build_kubectl_command("get", kind.resource, namespace=workload.namespace)
        yield Note(kind.advice, command, NoteKind.UNCHECKED_FIX)
    elif is_used_up and cluster.get(ResourceQuota, reason.facts["quota"], workload.namespace):
        # Where the search finds nothing, it says what stands in the way of raising the quota.
        return
    elif meaning.advice:
        yield Note(meaning.advice, kind=NoteKind.UNCHECKED_FIX)


def advise_on_object_quota(view: ClusterView, error: ObjectQuotaError, text: str) -> Note:
    """Gives the command that raises the quota by just enough, after the text."""
    hard = {name: format_quantity(find_unit(name), total, round_up=True) for name, total in error.totals.items()}
    patch = to_compact_json({"spec": {"hard": hard}})
    arguments = ("patch", f"resourcequota/{error.quota.name}", "--type=merge", "-p", patch)
    command = view.origin.build_kubectl_command(*arguments, namespace=error.quota.namespace)
    return Note(text, command, NoteKind.UNCHECKED_FIX)


def advise_on_retry(view: ClusterView, workload: ApiObject) -> Note:
    """Any change of an object makes its controller look at it at once. One outside its template restarts nothing."""
    text = "Wait for the controller's next try, which may be 17 minutes away, or prompt it. This restarts no pod:"
    if isinstance(workload, Deployment):
        text = "The controller stops trying after about 3 minutes. This prompts it, and the rollout then starts:"
    mark = f"{_RETRY_ANNOTATION}={view.cluster.now:%Y%m%dT%H%M%S}" if view.cluster.now else f"{_RETRY_ANNOTATION}=1"
    arguments = ("annotate", "--overwrite", f"{workload.kind.lower()}/{workload.name}", mark)
    return Note(text, view.origin.build_kubectl_command(*arguments, namespace=workload.namespace))


def advise_on_refusal(
    view: ClusterView, workload: ApiObject, reason: MessageReason, meaning: Meaning
) -> Iterator[Note]:
    if meaning.cause_code in QUOTA_AND_LIMIT_CAUSES:
        yield from _advise_on_quota_or_limit(view, workload, reason, meaning)
    elif meaning.cause_code == _SERVICE_ACCOUNT_MISSING:
        arguments = ("create", "serviceaccount", meaning.facts["name"])
        text = join_sentences(meaning.advice, "A new one has no rights until a RoleBinding gives it some:")
        yield Note(text, view.origin.build_kubectl_command(*arguments, namespace=workload.namespace))
    elif meaning.advice:
        yield Note(
            meaning.advice, kind=NoteKind.UNCHECKED_FIX if meaning.cause_code == POD_SECURITY else NoteKind.GENERAL
        )
