"""Custom resources whose status says that they failed, and the pods and workloads that they own."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta

from unpend.catalog.causes.named_targets import RESOURCE_FAILED, RESOURCE_UNSETTLED
from unpend.catalog.operators.operator_kinds import OPERATOR_KINDS, RUN_KINDS, find_operator_kinds
from unpend.catalog.waiting_times import NORMAL_WAIT
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.causes import SharedCause
from unpend.diagnosis.dispatch import TargetDiagnosis, diagnose_target
from unpend.diagnosis.findings import Finding, Verdict, time_since
from unpend.diagnosis.named import common, ownership
from unpend.diagnosis.named.resource_states import Health, ResourceState, read_state
from unpend.diagnosis.running.ended_pods import RECENT_FAILURE
from unpend.diagnosis.targets import QueryTarget, make_not_found_error, make_unknown_kind_error
from unpend.model.meta import ApiObject, ObjectMeta
from unpend.model.objects.custom_resources import CustomKind, CustomResource
from unpend.model.objects.pods import Pod
from unpend.text.english import join_sentences
from unpend.text.notes import Command, Note
from unpend.view import ClusterView

# How long an operator may say that it is still at work. It is a Deployment's default progress deadline.
_PROGRESS_DEADLINE = timedelta(minutes=10)


def diagnose_named_resource(view: ClusterView, target: QueryTarget) -> TargetDiagnosis:
    cluster = view.cluster
    kinds = ownership.find_kinds_called(cluster, target.custom_kind)
    if not kinds and not view.origin.is_live:
        kinds = find_operator_kinds(target.custom_kind)
    if not kinds:
        raise make_unknown_kind_error(target, live=view.origin.is_live)
    wanted = {(kind.group, kind.kind) for kind in kinds}
    of_kind = [item for item in cluster.inventory.custom_resources if (item.group, item.kind) in wanted]
    if matches := [item for item in of_kind if common.is_named_by(target, item)]:
        return common.merge_diagnoses(_diagnose_resource(view, target, item) for item in matches)
    stand_ins = ownership.list_missing_owners(cluster, kinds, target.name or "")
    if owners := [item for item in stand_ins if common.is_named_by(target, item)]:
        return common.merge_diagnoses(_diagnose_missing_owner(view, target, item) for item in owners)
    for kind in kinds:
        why_unread = _explain_unread(cluster, kind)
        if not of_kind and not view.origin.is_live:
            why_unread = f"the dump holds no {kind.kind}"
        if why_unread:
            namespace = target.namespace if kind.namespaced else None
            subject = CustomResource(ObjectMeta(target.name or "", namespace or ""), kind_name=kind.kind)
            return TargetDiagnosis([_make_unseen_finding(subject, why_unread)])
    raise make_not_found_error(cluster, target._replace(kind=kinds[0].kind), of_kind)


def diagnose_with_resources(view: ClusterView, target: QueryTarget) -> TargetDiagnosis:
    """For a question that names nothing: its pods and workloads, and the failed resources that should make pods."""
    cluster = view.cluster
    resources = [item for item in cluster.inventory.custom_resources if target.includes(cluster, item)]
    return TargetDiagnosis(with_failures_of(view, resources, diagnose_target(view, target).findings))


def with_failures_of(
    view: ClusterView, resources: Iterable[CustomResource], findings: Sequence[Finding]
) -> list[Finding]:
    """Adds those of the resources that have failed and are of a kind that makes pods.

    One that another resource owns is left to its owner to report: an old revision, say, may have failed for good.
    """
    cluster = view.cluster
    failing = [item for item in resources if not item.metadata.deletion_timestamp and read_state(item).is_failing]
    if not failing:
        return list(findings)
    pod_making_kinds = _list_pod_making_kinds(cluster)
    makers = [item for item in cluster.inventory.custom_resources if item.custom_kind in pod_making_kinds]
    owned = set(ownership.list_descendants(cluster, (item for item in makers if read_state(item).label)))
    reported = [
        item
        for item in failing
        if item.custom_kind in pod_making_kinds and item not in owned and not _is_old_run(cluster, item)
    ]
    return _add_failures(view, reported, findings)


def _list_pod_making_kinds(cluster: Cluster) -> set[CustomKind]:
    known = {CustomKind(kind.kind, kind.group) for kind in OPERATOR_KINDS.values()}
    with_template = {item.custom_kind for item in cluster.inventory.custom_resources if item.has_pod_template}
    return known | with_template | ownership.list_owner_kinds(ownership.list_pods_and_workloads(cluster))


def _is_old_run(cluster: Cluster, resource: CustomResource) -> bool:
    """As for a Job, a run that failed long ago is reported only if it is named."""
    elapsed = time_since(cluster, read_state(resource).since)
    if elapsed is None or elapsed < RECENT_FAILURE:
        return False
    if OPERATOR_KINDS.get((resource.group, resource.kind)) in RUN_KINDS:
        return True
    pods = _list_pods(ownership.list_descendants(cluster, [resource]))
    return bool(pods) and all(pod.is_finished for pod in pods)


def _add_failures(view: ClusterView, failing: Iterable[CustomResource], findings: Sequence[Finding]) -> list[Finding]:
    """If a resource owns something that is stuck, its status only echoes that, and becomes a note there."""
    stuck_subjects = {finding.subject for finding in findings if finding.is_stuck}
    echoes: dict[ApiObject, Note] = {}
    added = []
    for resource in failing:
        descendants = ownership.list_descendants(view.cluster, [resource])
        if stuck := stuck_subjects.intersection(descendants):
            echoes.update(dict.fromkeys(stuck, Note(_describe_state(resource, read_state(resource)))))
        else:
            added.append(_make_failed_finding(view, resource, _list_pods(descendants)))
    return added + [item.with_notes([echoes[item.subject]]) if item.subject in echoes else item for item in findings]


def _diagnose_resource(view: ClusterView, target: QueryTarget, resource: CustomResource) -> TargetDiagnosis:
    cluster = view.cluster
    descendants = ownership.list_descendants(cluster, [resource])
    findings = common.diagnose_members(view, target, set(descendants).__contains__)
    state = read_state(resource)
    if state.is_failing:
        return TargetDiagnosis(_add_failures(view, [resource], findings))
    if state.health not in (Health.WELL, Health.RESTING):
        parts = [item for item in descendants if isinstance(item, CustomResource) and read_state(item).is_failing]
        findings = _add_failures(view, parts, findings)
    if findings:
        return TargetDiagnosis(findings)
    pods = [pod for pod in _list_pods(descendants) if not pod.is_finished]
    if state.health in (Health.WELL, Health.RESTING) or (state.health is Health.UNCLEAR and pods):
        return TargetDiagnosis([], _describe_well_resource(resource, state, pods))
    return TargetDiagnosis([_make_unsettled_finding(view, resource, state)])


def _diagnose_missing_owner(view: ClusterView, target: QueryTarget, owner: CustomResource) -> TargetDiagnosis:
    """For a resource that is known only from the references of what it owns."""
    descendants = ownership.list_descendants(view.cluster, [owner])
    if findings := common.diagnose_members(view, target, set(descendants).__contains__):
        return TargetDiagnosis(findings)
    pods = _list_pods(descendants)
    why_unread = _explain_unread(view.cluster, owner.custom_kind)
    absence = "the cluster no longer has it" if view.origin.is_live else "the dump does not hold it"
    if why_unread or not pods or view.origin.is_live:
        return TargetDiagnosis([_make_unseen_finding(owner, why_unread or absence)])
    summary = f"Nothing is stuck under {owner.kind} {owner.full_name}: {common.describe_ready_pods(pods)}."
    return TargetDiagnosis([], Note(f"{summary} Its own status is not in the dump."))


def _make_failed_finding(view: ClusterView, resource: CustomResource, pods: Sequence[Pod]) -> Finding:
    """One that is unready is given time if its operator says that it is at work, or has made pods for it."""
    state = read_state(resource)
    note = Note(
        "Its operator wrote that, and its log may say more. For the whole status:",
        _build_describe_command(view, resource),
    )
    sentence = _describe_state(resource, state)
    finding = common.make_object_finding(
        resource, "not-created", RESOURCE_FAILED, sentence, f"reports {state.label}", note
    )
    shared = SharedCause(f"Each of these resources of kind {resource.kind} reports {state}.")
    finding = replace(finding, cause=finding.cause._replace(shared=shared))
    may_settle = state.health is Health.UNREADY and (state.is_in_progress or pods or not state.message)
    if may_settle and _is_young(view.cluster, state):
        return replace(finding, is_stuck=False, notes=(Note("It is too early to call that a failure."),))
    return finding


def _make_unsettled_finding(view: ClusterView, resource: CustomResource, state: ResourceState) -> Finding:
    subject = f"{resource.kind} {resource.name}"
    verdict: Verdict = "unknown"
    if state.health is Health.OUTDATED:
        sentence = f"The status of {subject} is about an earlier version of its spec, which is now at generation "
        sentence += f"{resource.metadata.generation}."
    elif state.health is Health.PROGRESSING:
        sentence = f"{subject} is not ready yet, and reports {state}."
    else:
        sentence = f"{subject} has no pods here, and its status does not say whether it is well."
        sentence = join_sentences(sentence, f"It reports {state}." if state.label else "")
    note = Note(
        "If that lasts, check that its operator runs and watches it. For more:", _build_describe_command(view, resource)
    )
    is_young = state.health is Health.PROGRESSING and _is_young(view.cluster, state)
    if is_young:
        verdict = "starting"
    finding = common.make_object_finding(
        resource, verdict, RESOURCE_UNSETTLED, sentence, "its status is not clear", note
    )
    return replace(finding, is_stuck=not is_young)


def _make_unseen_finding(resource: CustomResource, why_unread: str) -> Finding:
    return common.make_unseen_finding(resource, f"the state of {resource.kind} {resource.name}", why_unread)


def _is_young(cluster: Cluster, state: ResourceState) -> bool:
    elapsed = time_since(cluster, state.since)
    return elapsed is not None and elapsed < (_PROGRESS_DEADLINE if state.is_in_progress else NORMAL_WAIT)


def _describe_state(resource: CustomResource, state: ResourceState) -> str:
    return f"{resource.kind} {resource.name} reports {state}."


def _describe_well_resource(resource: CustomResource, state: ResourceState, pods: Sequence[Pod]) -> Note:
    clauses = [f"it reports {state.label}"] if state.label else []
    if resource.is_switched_off:
        clauses.append("its spec has it switched off")
    if pods:
        clauses.append(common.describe_ready_pods(pods))
    return Note(f"Nothing is wrong with {resource.kind} {resource.full_name}: {', and '.join(clauses)}.")


def _build_describe_command(view: ClusterView, resource: CustomResource) -> Command:
    reference = f"{resource.custom_kind.resource}/{resource.name}"
    return view.origin.build_kubectl_command("describe", reference, namespace=resource.namespace)


def _explain_unread(cluster: Cluster, kind: CustomKind) -> str | None:
    return cluster.inventory.unread_custom_kinds.get((kind.group, kind.kind))


def _list_pods(objects: Iterable[ApiObject]) -> list[Pod]:
    return [item for item in objects if isinstance(item, Pod)]
