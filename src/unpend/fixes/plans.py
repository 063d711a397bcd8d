"""Turns a set of moves into the changes that carry them out, minding what cannot be changed in place."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unpend.fixes.moves.move import Move
from unpend.fixes.moves.quotas import RETRY_DELAY
from unpend.model.documents import normalize_document, to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet, Deployment, Job, PodController, StatefulSet
from unpend.model.patches import (
    PatchError,
    PatchOperation,
    apply_patch,
    make_set_operation,
    parse_json_pointer,
    value_at,
)
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.controllers.revisions import find_revision_refusal
from unpend.text.english import format_count
from unpend.text.notes import Note, NoteKind

_JOB_TEMPLATE = "/spec/jobTemplate"
_CLAIM_TEMPLATES = "/spec/volumeClaimTemplates"
_NODE_SELECTING_FIELDS = ("/tolerations", "/nodeSelector", "/nodeAffinity")
# The length of a path such as /spec/template/spec/containers/0.
_CONTAINER_DEPTH = 5
_STATEFUL_SET_FIRST = Note(
    "Change the StatefulSet before the nodes come, or its next pod is made from the old template."
)
_ADMISSION_KINDS = ("ResourceQuota", "LimitRange")
_RUN_TOGETHER = Note(
    "The controller gives up on a refused ReplicaSet after about 3 minutes, so run the commands together."
)
_RESTART_TO_RETRY = Note(
    "The controller gives up on a refused ReplicaSet after about 3 minutes. The restart makes it try again, so run "
    "both commands together."
)


class ChangePlan(NamedTuple):
    """The changes of a fix, in the order in which they must be made, and their side effects."""

    changes: list[Change]
    side_effects: list[Note]
    # A clause on what it does besides its moves, which leads the fix's title.
    title: str = ""


def plan_changes(target: FixTarget, moves: Sequence[Move], *, any_nodes: bool = False) -> ChangePlan | None:
    """Plans the changes that the moves need.

    Returns None if a move's patch has nothing to work on, or would change a DaemonSet's nodes without `any_nodes`.
    """
    workload_changes: list[Change] = []
    side_effects = [Note(effect) for move in moves for effect in move.side_effects]
    if any(move.build_patch for move in moves):
        patch = _build_patch(target, moves)
        if patch is None:
            return None
        if isinstance(target.subject, DaemonSet) and not any_nodes and _changes_node_selection(patch):
            return None
        workload_changes = list(_list_workload_changes(target, patch))
        side_effects += _list_side_effects(target, patch)

    plan = _put_in_order(target, moves, workload_changes)
    plan = plan._replace(side_effects=list(dict.fromkeys([*side_effects, *plan.side_effects])))
    if isinstance(target.subject, Job) and target.subject.controller:
        return _with_pile_cleared(target, plan, moves)
    return plan


def _put_in_order(target: FixTarget, moves: Sequence[Move], workload_changes: list[Change]) -> ChangePlan:
    """Puts the moves' other changes around those of the workload. The side effects are only those of the order."""
    added_nodes = [change for move in moves for change in move.added_nodes]
    preparations = [*added_nodes, *(change for move in moves for change in move.changes_before)]
    side_effects = []
    postponed = []
    if workload_changes and isinstance(target.subject, StatefulSet):
        # Given space or admitted first, it would make its next pod from the old template, and never replace that.
        if added_nodes:
            postponed += [*added_nodes, *(change for change in preparations if change.action == "evict")]
            side_effects.append(_STATEFUL_SET_FIRST)
        if not target.unscheduled_pods:
            postponed += [change for change in preparations if change.object.kind in (*_ADMISSION_KINDS, "Namespace")]
    was_refused = find_revision_refusal(target.subject) is not None
    if workload_changes and was_refused:
        # The ReplicaSet that was refused would otherwise take the new room.
        postponed += [change for change in preparations if change.object.kind in _ADMISSION_KINDS]
    # A claim is deleted once the template that would make it again has changed.
    postponed += [change for change in preparations if change.action == "delete"]
    early = [change for change in preparations if change not in postponed]
    last = [change for move in moves for change in move.changes_after]
    changes = [*early, *workload_changes[:1], *postponed, *workload_changes[1:], *last]

    # Only a change of its workload makes a controller try again at once.
    after_workload = postponed if workload_changes else early
    if any(change.object.kind in _ADMISSION_KINDS for change in after_workload):
        if was_refused and workload_changes:
            side_effects.append(_RUN_TOGETHER)
        elif was_refused:
            # It comes first: afterwards it could find the new room taken by the ReplicaSet that was refused.
            changes.insert(0, Change("restart", reference_to(target.subject)))
            side_effects.append(_RESTART_TO_RETRY)
        else:
            side_effects.append(Note(RETRY_DELAY))
    return ChangePlan(changes, side_effects)


def _with_pile_cleared(target: FixTarget, plan: ChangePlan, moves: Sequence[Move]) -> ChangePlan:
    """Deletes a CronJob's older stuck Jobs. That comes first, since a new node or label would start them all."""
    from unpend.fixes import job_piles
    from unpend.simulation.controllers.cron_jobs import find_pile

    pile = find_pile(target.cluster, target.subject)
    if pile is None:
        return plan
    own_actions = {change.action for change in plan.changes if change.object == reference_to(target.subject)}
    keeps_newest = "delete" not in own_actions
    deletions = [Change("delete", reference_to(job)) for job in pile.jobs[:-1]]
    # Until the CronJob is patched, it adds to the pile.
    position = int(bool(plan.changes) and plan.changes[0].object.kind == "CronJob")
    sentences = (
        *job_piles.describe_dropped_runs(target, pile, keeps_newest=keeps_newest),
        *job_piles.describe_other_jobs(target, pile, changes_template=bool(own_actions)),
    )
    needs_title = deletions and keeps_newest and all(move.key != job_piles.OLDER_JOBS_KEY for move in moves)
    return ChangePlan(
        [*plan.changes[:position], *deletions, *plan.changes[position:]],
        [*map(Note, sentences), *plan.side_effects],
        job_piles.name_older_deletions(pile) if needs_title else "",
    )


def collect_patch(changes: Sequence[Change], subject: ApiObject) -> list[PatchOperation]:
    """All that the changes patch in one object."""
    reference = reference_to(subject)
    return [operation for change in changes if change.object == reference for operation in change.patch or ()]


def _build_patch(target: FixTarget, moves: Sequence[Move]) -> list[PatchOperation] | None:
    document = target.document
    patch: list[PatchOperation] = []
    for move in moves:
        if not move.build_patch:
            continue
        try:
            operations = move.build_patch(document, (*target.template_path, "spec"))
            document = apply_patch(document, operations)
        except PatchError:
            # A template is raw JSON, and may have anything in the place of a mapping.
            return None
        if not operations:
            return None
        patch += operations
    return patch


def _changes_node_selection(patch: list[PatchOperation]) -> bool:
    return any(field in operation["path"] for operation in patch for field in _NODE_SELECTING_FIELDS)


def _has_path_under(patch: list[PatchOperation], prefix: str) -> bool:
    return any(operation["path"].startswith(prefix) for operation in patch)


def _list_workload_changes(target: FixTarget, patch: list[PatchOperation]) -> Iterator[Change]:
    """Yields the change of the workload itself, and whatever else it takes for its pods to get the patch."""
    subject = target.subject
    reference = reference_to(subject)
    if isinstance(subject, Pod):
        yield Change("patch" if _can_patch_in_place(subject, patch) else "recreate", reference, patch)
        return
    if isinstance(subject, Job):
        if target.cron_job and _cron_job_matches_job(target, patch):
            cron_job_patch = [operation | {"path": _JOB_TEMPLATE + operation["path"]} for operation in patch]
            yield Change("patch", reference_to(target.cron_job), cron_job_patch)
        if _yields_to_next_run(target, patch):
            yield Change("delete", reference)
        else:
            yield Change("recreate", reference, patch)
        return
    strategy = subject.spec.update_strategy
    if isinstance(subject, StatefulSet) and strategy.type == "RollingUpdate" and strategy.rolling_update is None:
        # Without it, the controller makes a deleted pod again from the old template.
        path = ("spec", "updateStrategy", "rollingUpdate")
        patch = [*patch, make_set_operation(target.document, path, {"partition": 0})]
    yield Change("recreate" if _has_path_under(patch, _CLAIM_TEMPLATES) else "patch", reference, patch)
    if not replaces_waiting_pods(subject):
        yield from (Change("delete", reference_to(pod)) for pod in target.unscheduled_pods)


def _yields_to_next_run(target: FixTarget, patch: list[PatchOperation]) -> bool:
    """Whether the Job is only deleted, since its mended CronJob then starts another at once."""
    if target.cron_job is None:
        return False
    from unpend.fixes.job_piles import holds_back_overdue_run

    return holds_back_overdue_run(target) and _cron_job_matches_job(target, patch)


def _cron_job_matches_job(target: FixTarget, patch: list[PatchOperation]) -> bool:
    """Whether the CronJob still says what its Job does around each change. If not, someone has edited it since."""
    job_template = None
    if target.cron_job:
        job_template = value_at(to_document(target.cron_job), parse_json_pointer(_JOB_TEMPLATE))
    paths = (parse_json_pointer(operation["path"])[:_CONTAINER_DEPTH] for operation in patch)
    return all(
        normalize_document(value_at(job_template, path)) == normalize_document(value_at(target.document, path))
        for path in paths
    )


def _can_patch_in_place(pod: Pod, patch: list[PatchOperation]) -> bool:
    """Of all that a fix may change in a pod, only added tolerations are allowed. They come too late on a node."""
    return not pod.spec.node_name and all(operation["path"].startswith("/spec/tolerations") for operation in patch)


def replaces_waiting_pods(workload: PodController) -> bool:
    if isinstance(workload, DaemonSet):
        return workload.spec.update_strategy.type != "OnDelete"
    return isinstance(workload, Deployment)


def _list_side_effects(target: FixTarget, patch: list[PatchOperation]) -> Iterator[Note]:
    subject = target.subject
    running_count = len(target.pods) - len(target.unscheduled_pods)
    if isinstance(subject, Pod):
        if not _can_patch_in_place(subject, patch):
            text = "A pod's spec cannot be changed, so the pod is deleted and created again."
            yield Note(text, kind=NoteKind.RECREATION)
    elif _yields_to_next_run(target, patch):
        yield Note(f"The CronJob is overdue, and starts a new run as soon as Job {subject.name} is deleted.")
    elif isinstance(subject, Job):
        yield _describe_job_recreation(subject, running_count)
        yield from _explain_unchanged_cron_job(target, patch)
        if target.cron_job and target.cron_job.spec.concurrency_policy == "Forbid":
            yield Note("The CronJob does not count the new Job as running, so it may start a run beside it.")
    elif subject.spec.strategy.type == "Recreate" and running_count and _has_path_under(patch, "/spec/template"):
        yield Note("Its strategy is Recreate, so all its pods stop before the new ones start.")
    elif _has_path_under(patch, _CLAIM_TEMPLATES):
        text = "Claim templates cannot be changed, so the StatefulSet is deleted without its pods and created again."
        yield Note(text, kind=NoteKind.RECREATION)


def _describe_job_recreation(job: Job, running_count: int) -> Note:
    text = f"A Job's template cannot be changed, so Job {job.name} is deleted and created again"
    if running_count:
        text += f", which ends its {format_count(running_count, 'running pod')}"
    text += "."
    if job.status.succeeded:
        text += " Its completed work is done again."
    return Note(text, kind=NoteKind.RECREATION)


def _explain_unchanged_cron_job(target: FixTarget, patch: list[PatchOperation]) -> Iterator[Note]:
    owner, cron_job = target.subject.controller, target.cron_job
    if owner and owner.kind == "CronJob" and not cron_job:
        yield Note(f"Its owner, CronJob {owner.name}, is missing from what was read, so its next Job is not changed.")
    elif cron_job and not _cron_job_matches_job(target, patch):
        yield Note(f"CronJob {cron_job.name} has been changed since it made this Job, and is left as it is.")
