"""Moves between a workload's revisions: back to the one that ran, or on to the present one for a pod left behind."""

from collections.abc import Iterator, Sequence

import msgspec

from unpend.catalog.template_fields import CHECKSUM_FIELD, Suspect
from unpend.diagnosis.blocked_nodes import group_blocked_nodes
from unpend.diagnosis.changes import phrases
from unpend.diagnosis.changes.differences import Difference, compare_templates
from unpend.diagnosis.changes.history import Comparison, Revision, compare_with_last_good, list_history
from unpend.diagnosis.changes.suspects import list_suspects_for_codes, list_suspects_for_nodes, select_obstacles
from unpend.fixes.moves.move import DeferredMoves, Impact, LowerBound, Move, defer
from unpend.fixes.rollback_secrets import would_show_secret
from unpend.model.documents import from_document, normalize_document
from unpend.model.fixes import Change, reference_to
from unpend.model.meta import get_creation_time
from unpend.model.objects.pods import Pod, PodSpec
from unpend.model.objects.workloads import PodController, StatefulSet
from unpend.model.patches import compute_patch, make_set_operation
from unpend.model.requests import is_extended_resource
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers import stateful_sets
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.simulation.controllers.revisions import read_pod_hash
from unpend.simulation.explore import SimulationResult
from unpend.text.english import format_count, format_list


def defer_revision_moves(target: FixTarget, baseline: SimulationResult) -> DeferredMoves:
    """For pods that get no node or are not created. `baseline` shows what stops them if nothing is changed."""
    return defer(LowerBound("low", 0.5, Impact.CORRECTION), _suggest_for_waiting_pods(target, baseline))


def _suggest_for_waiting_pods(target: FixTarget, baseline: SimulationResult) -> Iterator[Move]:
    workload = target.subject
    if not isinstance(workload, PodController):
        return
    yield from suggest_deleting_leftovers(target, workload, target.unscheduled_pods)
    # The newest pod is of the newest revision that has any.
    stuck = max(target.unscheduled_pods, key=get_creation_time, default=workload)
    if comparison := compare_with_last_good(target.cluster, workload, workload if target.replica_sets else stuck):
        obstacles = select_obstacles(comparison.differences, _list_suspects(baseline))
        yield from suggest_rollback(target, workload, comparison, obstacles)


def suggest_rollback(
    target: FixTarget, workload: PodController, comparison: Comparison, obstacles: Sequence[Difference]
) -> Iterator[Move]:
    """Yields the rollback, unless it would drop a device or a volume. `obstacles` are the differences to blame."""
    good = comparison.good
    current = normalize_document(target.template)
    if not good.template or not (obstacles or good.well_pods) or _may_drop_device_or_volume(current, good.template):
        return
    patch = list(compute_patch(current, good.template, target.template_path))
    if not patch:
        return
    title = f"roll back to {phrases.name_revision(good, 'the revision before')}"
    # kubectl undoes only to a number, and not while a Deployment is paused.
    can_undo = good.number and not workload.spec.paused
    if not can_undo and would_show_secret(workload, [Change("patch", reference_to(workload), patch)]):
        return
    if workload.spec.paused:
        title += ", and resume the rollout"
        patch.append(make_set_operation(target.document, ("spec", "paused"), value=False))

    undone = compare_templates(good.template, current)
    others = [revision for revision in list_history(target.cluster, workload) if revision is not good]
    warnings = list(_warn_of_rollback(workload, others, undone, obstacles))
    is_sure = bool(obstacles) and comparison.is_proven
    yield Move(
        key="rollback",
        title=title,
        risk="low" if is_sure and good.well_pods and not warnings else "medium",
        cost=1 if is_sure else 6,
        side_effects=(*_describe_rollback(workload, comparison, others, undone, obstacles), *warnings),
        build_patch=lambda _document, _spec_path: patch,
        changes_after=[Change("delete", reference_to(pod)) for pod in _list_pods_to_delete(workload, others)],
        # It replaces the whole template, so no other move can be added to it.
        is_final=True,
        # Otherwise it gives up a release that may be sound.
        impact=Impact.ROLLBACK if is_sure else Impact.WEAKENS_GUARANTEE,
        to_revision=good.number or None,
    )


def suggest_deleting_leftovers(target: FixTarget, workload: PodController, stuck_pods: Sequence[Pod]) -> Iterator[Move]:
    """Deletes those of the pods that are from an old template, if the controller will never replace them."""
    if not _keeps_broken_pods(workload):
        return
    present = list_history(target.cluster, workload)[0]
    leftovers = [
        pod for pod in stuck_pods if read_pod_hash(pod) not in ("", present.key) and not _is_held_back(workload, pod)
    ]
    if not leftovers or len(present.well_pods) < len(present.pods):
        return
    names = format_list(pod.name for pod in leftovers)
    if len(leftovers) == 1:
        title, side_effect = f"delete the leftover pod {names}", "The pod comes back from the present template"
    else:
        title, side_effect = f"delete the leftover pods {names}", "The pods come back from the present template"
    if any(pod.claim_names for pod in leftovers):
        side_effect += ", with the same claims"
    side_effects = [f"{side_effect}."]
    if preparations := list(_plan_explicit_partition(target, workload)):
        side_effects.append("It first sets the partition to 0, without which the old template may be used again.")
    yield Move(
        key="leftover pods",
        title=title,
        risk="low",
        cost=0.5,
        side_effects=tuple(side_effects),
        changes_before=preparations,
        changes_after=[Change("delete", reference_to(pod)) for pod in leftovers],
        # Any change of the template deletes the waiting pods too.
        is_final=True,
        # Other fixes would make room for a pod whose template is gone.
        ends_search=True,
        impact=Impact.CORRECTION,
    )


def _list_suspects(baseline: SimulationResult) -> list[Suspect]:
    if result := baseline.failed_schedule:
        codes = (blocker.code for blocker in result.prefilter_blockers)
        return list_suspects_for_codes(codes) or list_suspects_for_nodes(group_blocked_nodes(result))
    if baseline.state.volume_waits:
        return []
    return list_suspects_for_codes([(baseline.state.admission_error or AdmissionError).code])


def _keeps_broken_pods(workload: PodController) -> bool:
    return workload.spec.update_strategy.type == "OnDelete" or stateful_sets.creates_pods_in_order(workload)


def _is_held_back(workload: PodController, pod: Pod) -> bool:
    return isinstance(workload, StatefulSet) and stateful_sets.is_below_partition(workload, pod)


def _plan_explicit_partition(target: FixTarget, workload: PodController) -> Iterator[Change]:
    """Without a `rollingUpdate`, the controller may make a deleted pod again from the template that it started from."""
    strategy, status = workload.spec.update_strategy, workload.status
    lacks_partition = strategy.type == "RollingUpdate" and not strategy.rolling_update
    if lacks_partition and status.current_revision != status.update_revision:
        path = ("spec", "updateStrategy", "rollingUpdate")
        yield Change("patch", reference_to(workload), [make_set_operation(target.document, path, {"partition": 0})])


def _list_pods_to_delete(workload: PodController, others: Sequence[Revision]) -> list[Pod]:
    """The broken pods that a rollback would leave. Those without a node go with any change of the template."""
    if not _keeps_broken_pods(workload):
        return []
    broken = (pod for revision in others for pod in set(revision.pods).difference(revision.well_pods))
    deletable = (pod for pod in broken if pod.spec.node_name and not _is_held_back(workload, pod))
    return sorted(deletable, key=lambda pod: pod.name)


def _describe_rollback(
    workload: PodController,
    comparison: Comparison,
    others: Sequence[Revision],
    undone: Sequence[Difference],
    obstacles: Sequence[Difference],
) -> Iterator[str]:
    blamed = {difference.path for difference in obstacles[:1]}
    if rest := [difference for difference in undone if difference.path not in blamed and not difference.is_incidental]:
        fields = phrases.list_fields(rest, names_container=phrases.has_several_containers(comparison.stuck))
        yield f"It {'also ' if blamed else ''}takes back the change of {fields}."
    if well_count := sum(len(revision.well_pods) for revision in others):
        pods = format_count(well_count, "ready pod")
        if workload.spec.update_strategy.type == "OnDelete":
            yield f"The strategy OnDelete leaves {pods} on the newer revision, until you delete them."
        else:
            yield f"It replaces {pods} of the newer revision."
    if _keeps_broken_pods(workload) and any(len(revision.well_pods) < len(revision.pods) for revision in others):
        yield f"The {workload.kind} would not replace a pod that is stuck, so the fix deletes it."


def _warn_of_rollback(
    workload: PodController, others: Sequence[Revision], undone: Sequence[Difference], obstacles: Sequence[Difference]
) -> Iterator[str]:
    """Says what can go wrong. Any of these raises the risk."""
    fields = {difference.field for difference in undone}
    if "image" in fields and any(pod.claim_names and _has_started(pod) for other in others for pod in other.pods):
        yield (
            "The newer image has already run on its volumes. If it migrated their data, the older one may be unable "
            "to read it, so make sure of a backup first."
        )
    if CHECKSUM_FIELD in {difference.field for difference in obstacles}:
        yield (
            "The ConfigMap or Secret must go back too, or a pod of the older revision reads the new content when it "
            "next starts. helm rollback restores it, and kubectl does not."
        )
    if workload.spec.paused:
        yield "Someone has paused the Deployment, so ask them first."


def _has_started(pod: Pod) -> bool:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return pod.status.phase == "Running" or any(status.restart_count or status.state.running for status in statuses)


def _may_drop_device_or_volume(current: RawObject, earlier: RawObject) -> bool:
    try:
        return bool(_list_devices_and_volumes(current) - _list_devices_and_volumes(earlier))
    except msgspec.ValidationError:
        return True


def _list_devices_and_volumes(template: RawObject) -> set[str]:
    """Returns the names of the template's extended resources and claimed volumes, which no fix may drop."""
    spec = from_document(template.get("spec") or {}, PodSpec)
    names = {volume.name for volume in spec.volumes if volume.persistent_volume_claim or volume.ephemeral}
    for container in spec.containers + spec.init_containers:
        resources = container.resources.requests | (container.resources.limits or {})
        names.update(filter(is_extended_resource, resources))
    return names
