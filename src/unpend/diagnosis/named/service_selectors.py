"""Why a Service selects no pod."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from unpend.catalog.causes import named_targets as causes
from unpend.cluster.cluster import Cluster
from unpend.cluster.services import list_unfinished_pods
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.named import common
from unpend.diagnosis.named.common import make_object_finding
from unpend.diagnosis.named.service_ports import could_serve
from unpend.diagnosis.targets import format_target
from unpend.diagnosis.typos import find_similar_name
from unpend.model.objects.pods import Pod
from unpend.model.objects.services import Service
from unpend.model.objects.workloads import (
    DaemonSet,
    Deployment,
    PodController,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)
from unpend.model.templates import read_template_pod
from unpend.text.english import format_list
from unpend.text.notes import Note
from unpend.view import ClusterView

# A Job that shares the labels, such as a migration, is not what the Service is for.
_SERVING_KINDS = (Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController)
# A selector that is corrected to one of these would break at the next rollout.
_GENERATED_LABELS = ("pod-template-hash", "controller-revision-hash", "pod-template-generation")
# A label with one of these in its key singles out one member, such as a database's primary. Another must not stand in.
_MEMBER_LABEL_PARTS = ("role", "leader", "primary", "master", "active", "pod-name", "pod-index")


class _NearMatch(NamedTuple):
    """A workload whose pods the Service was probably meant to select."""

    # Such as "Deployment web".
    workload: str
    # The part of the selector that its pods do not meet, and what they have in its place.
    unmet: dict[str, str]
    replacements: dict[str, str]
    # How many signs there are of a slip, beyond the labels that do match.
    evidence: int


def list_selected_workloads(cluster: Cluster, service: Service) -> list[PodController]:
    """Lists the workloads whose next pods the Service would select."""
    workloads = (item for kind in _SERVING_KINDS for item in cluster.all(kind) if item.namespace == service.namespace)
    return [item for item in workloads if _selects(service, read_template_pod(item))]


def diagnose_empty_selection(view: ClusterView, service: Service, workloads: Sequence[PodController]) -> Finding:
    """`workloads` are those whose pods it would select, and nothing is known to be wrong with them."""
    cluster = view.cluster
    # A Deployment keeps its old ReplicaSets at zero.
    workloads = [item for item in workloads if not (isinstance(item, ReplicaSet) and item.controller)]
    if workloads and all(item.spec.replicas == 0 for item in workloads):
        return _make_scaled_down_finding(view, service, workloads[0])
    if why_unread := cluster.why_unread_or_omitted(Pod, service.namespace):
        return common.make_unseen_finding(service, f"whether Service {service.name} has ready pods", why_unread)
    opening = f"Service {service.name} has no endpoints"
    if workloads:
        workload = max(workloads, key=lambda item: item.spec.replicas)
        sentence = f"{opening}: {workload.kind} {workload.name} has no pod with the labels of its template."
        note = Note("For more:", common.build_describe_command(view, workload))
        brief = f"{workload.name} has no pods for it"
        return make_object_finding(service, "unready", causes.NO_SELECTED_PODS, sentence, brief, note)
    return _diagnose_unmet_selector(view, service)


def _diagnose_unmet_selector(view: ClusterView, service: Service) -> Finding:
    """A sign of a slip outranks pods in another namespace, and those outrank a workload that merely comes close."""
    cluster = view.cluster
    if finding := _diagnose_missing_member(cluster, service):
        return finding
    near_match = _find_near_match(cluster, service)
    if near_match and near_match.evidence:
        return _make_mismatch_finding(view, service, near_match)
    if namespaces := sorted({pod.namespace for pod in cluster.pods if pod.is_active and _selects(service, pod)}):
        return _make_other_namespace_finding(service, namespaces)
    if near_match:
        return _make_mismatch_finding(view, service, near_match)
    selector = _format_labels(service.spec.selector)
    sentence = f"Service {service.name} has no endpoints: no pod in namespace {service.namespace} has {selector}."
    command = view.origin.build_kubectl_command("get", "pods", "--show-labels", namespace=service.namespace)
    note = Note("Deploy its workload, or correct its selector. To see the labels that pods have:", command)
    return make_object_finding(service, "unready", causes.NO_SELECTED_PODS, sentence, "selects no pod", note)


def _diagnose_missing_member(cluster: Cluster, service: Service) -> Finding | None:
    """For a Service whose workload has pods, none of which has been given the role that it selects."""
    selector = service.spec.selector
    roles = {key: value for key, value in selector.items() if any(part in key for part in _MEMBER_LABEL_PARTS)}
    rest = selector.items() - roles.items()
    if not roles or not rest:
        return None
    pods = [pod for pod in list_unfinished_pods(cluster, service.namespace) if rest <= pod.metadata.labels.items()]
    if not pods:
        return None
    wanted = _format_labels(roles)
    sentence = (
        f"Service {service.name} has no endpoints: no pod has {wanted}, though the rest of its selector matches "
        f"{format_list((pod.name for pod in pods), 3)}."
    )
    note = Note(
        "Such a label is often set as the pods run, on the one that is elected. Read their logs, and their operator's, "
        "before you change the selector."
    )
    return make_object_finding(service, "unready", causes.NO_SELECTED_PODS, sentence, f"no pod has {wanted}", note)


def _make_scaled_down_finding(view: ClusterView, service: Service, workload: PodController) -> Finding:
    sentence = f"Service {service.name} has no endpoints: {workload.kind} {workload.name} is scaled to 0 replicas."
    arguments = ("scale", format_target(workload.ref), "--replicas=1")
    command = view.origin.build_kubectl_command(*arguments, namespace=workload.namespace)
    note = Note("Unless it was stopped on purpose, or an autoscaler starts it on demand, scale it up:", command)
    brief = f"{workload.name} is scaled to 0 replicas"
    return make_object_finding(service, "unready", causes.SCALED_TO_ZERO, sentence, brief, note)


def _make_other_namespace_finding(service: Service, namespaces: Sequence[str]) -> Finding:
    sentence = (
        f"Service {service.name} has no endpoints: the pods with the labels {_format_labels(service.spec.selector)} "
        f"are in namespace {format_list(namespaces, 3)}, and a Service selects only in its own, {service.namespace}."
    )
    note = Note(f"Create the Service beside those pods, or deploy the workload in namespace {service.namespace} too.")
    brief = f"its pods are in namespace {namespaces[0]}"
    return make_object_finding(service, "unready", causes.PODS_IN_OTHER_NAMESPACE, sentence, brief, note)


def _make_mismatch_finding(view: ClusterView, service: Service, match: _NearMatch) -> Finding:
    unmet = _format_labels(match.unmet)
    instead = f"have {_format_labels(match.replacements)}" if match.replacements else "lack that label"
    sentence = (
        f"Service {service.name} has no endpoints: it selects {unmet}, but the pods of {match.workload} {instead}."
    )
    patch = {"spec": {"selector": dict.fromkeys(match.unmet) | match.replacements}}
    text = f"If it is meant to reach {match.workload}, correct its selector, here and in its source:"
    note = Note(text, common.build_patch_command(view, service, patch))
    return make_object_finding(service, "unready", causes.SELECTOR_MISMATCH, sentence, f"no pod has {unmet}", note)


def _find_near_match(cluster: Cluster, service: Service) -> _NearMatch | None:
    """Returns None if no workload comes close, or if several do equally."""
    candidates = list(_list_candidates(cluster, service.namespace))
    matches: dict[str, _NearMatch] = {}
    for kind, name, pod in candidates:
        if match := _compare_labels(service, kind, name, pod):
            matches.setdefault(match.workload, match)
    most_evidence = max((match.evidence for match in matches.values()), default=0)
    best = [match for match in matches.values() if match.evidence == most_evidence]
    if len(best) != 1:
        return None
    match = best[0]
    # A selector that has merely lost a label could send traffic to other workloads too.
    corrected = (service.spec.selector.items() - match.unmet.items()) | match.replacements.items()
    reached = {(kind, name) for kind, name, pod in candidates if corrected <= pod.metadata.labels.items()}
    return match if corrected and len(reached) == 1 else None


def _list_candidates(cluster: Cluster, namespace: str) -> Iterator[tuple[str, str, Pod]]:
    """Yields the kind and the name of each workload with each of its pods, and with its template."""
    for pod in list_unfinished_pods(cluster, namespace):
        owner = cluster.top_owner_of(pod) or pod.as_owner
        if owner.kind not in ("Job", "CronJob"):
            yield owner.kind, owner.name, pod
    for kind in _SERVING_KINDS:
        for workload in cluster.all(kind):
            if workload.namespace == namespace and not workload.controller:
                yield workload.kind, workload.name, read_template_pod(workload)


def _compare_labels(service: Service, kind: str, name: str, pod: Pod) -> _NearMatch | None:
    selector, labels = service.spec.selector, pod.metadata.labels
    unmet = {key: value for key, value in selector.items() if labels.get(key) != value}
    replacements: dict[str, str] = {}
    slip_count = 0
    has_its_ports = could_serve(pod, service)
    for key, value in unmet.items():
        if key in labels and (
            find_similar_name(value, [labels[key]]) or (has_its_ports and _has_affix(value, labels[key]))
        ):
            replacements[key] = labels[key]
            slip_count += 1
        elif other_key := _find_other_key(selector, labels, value):
            replacements[other_key] = value
            slip_count += 1
        elif key in labels and key not in _GENERATED_LABELS:
            replacements[key] = labels[key]
    evidence = (slip_count == len(unmet)) + (name == service.name)
    differs_in_one_label = len(unmet) == 1 and len(selector) > 1 and has_its_ports
    if not evidence and not differs_in_one_label:
        return None
    return _NearMatch(f"{kind} {name}", unmet, replacements, evidence)


def _find_other_key(selector: Mapping[str, str], labels: Mapping[str, str], value: str) -> str | None:
    """Finds the label that has the wanted value under another key, as `app.kubernetes.io/name` for `app`."""
    return next((key for key, other in labels.items() if other == value and key not in selector), None)


def _has_affix(value: str, other: str) -> bool:
    """Whether one is the other with a prefix or a suffix."""
    shorter, longer = sorted((value.casefold(), other.casefold()), key=len)
    return len(shorter) > 2 and (longer.startswith(shorter) or longer.endswith(shorter))


def _selects(service: Service, pod: Pod) -> bool:
    return service.spec.selector.items() <= pod.metadata.labels.items()


def _format_labels(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())
