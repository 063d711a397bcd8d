"""From a set of moves to the changes that carry them out, minding what cannot be changed in place."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unpend.fixes.moves.move import Move
from unpend.model.documents import normalize_document, to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet, Deployment, Job, PodController, StatefulSet
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    apply_patch,
    make_set_operation,
    parse_json_pointer,
    value_at,
)
from unpend.simulation.fix_target import FixTarget, RawObject
from unpend.text.english import format_count

_JOB_TEMPLATE = "/spec/jobTemplate"


class ChangePlan(NamedTuple):
    changes: list[Change]
    side_effects: list[str]


def plan_changes(unit: FixTarget, moves: Sequence[Move], *, any_nodes: bool = False) -> ChangePlan | None:
    """None if a move's edit has nothing to work on, or would change a DaemonSet's nodes without `any_nodes`."""
    own: list[Change] = []
    effects: list[str] = []
    if any(move.build_patch for move in moves):
        patch = _patch(unit.document, (*unit.template_path, "spec"), moves)
        if patch is None or (
            isinstance(unit.subject, DaemonSet) and not any_nodes and any(map(_changes_the_nodes, patch))
        ):
            return None
        own, effects = list(_carrying(unit, patch)), list(_effects(unit, patch))
    before = [change for move in moves for change in move.changes_before]
    # A claim is deleted once the template that would make it again has changed.
    early, late = (
        [change for change in before if (change.action == "delete") is deleting] for deleting in (False, True)
    )
    joining = [change for move in moves for change in move.added_nodes]
    if joining and own and isinstance(unit.subject, StatefulSet):
        # Given room first, it would make its next pod from the old template, and never replace it while that waits.
        evictions = [change for change in early if change.action == "evict"]
        early, late = [change for change in early if change not in evictions], [*joining, *evictions, *late]
        effects.append("Change the StatefulSet before the nodes come, or its next pod is made from the old template.")
    else:
        early = [*joining, *early]
    changes = [*early, *own[:1], *late, *own[1:], *(change for move in moves for change in move.changes_after)]
    return ChangePlan(
        changes, list(dict.fromkeys([*(effect for move in moves for effect in move.side_effects), *effects]))
    )


def _patch(document: RawObject, spec: FieldPath, moves: Sequence[Move]) -> list[PatchOperation] | None:
    patch: list[PatchOperation] = []
    for move in moves:
        if move.build_patch:
            if not (operations := move.build_patch(document, spec)):
                return None
            document = apply_patch(document, operations)
            patch += operations
    return patch


def _changes_the_nodes(operation: PatchOperation) -> bool:
    return any(field in operation["path"] for field in ("/tolerations", "/nodeSelector", "/nodeAffinity"))


def _touches(patch: list[PatchOperation], prefix: str) -> bool:
    return any(operation["path"].startswith(prefix) for operation in patch)


def _carrying(unit: FixTarget, patch: list[PatchOperation]) -> Iterator[Change]:
    subject, named = unit.subject, reference_to(unit.subject)
    if isinstance(subject, Pod):
        yield Change("patch" if _in_place(subject, patch) else "recreate", named, patch)
        return
    if isinstance(subject, Job):
        if unit.cron_job and _follows_its_schedule(unit, patch):
            theirs = [operation | {"path": _JOB_TEMPLATE + operation["path"]} for operation in patch]
            yield Change("patch", reference_to(unit.cron_job), theirs)
        yield Change("recreate", named, patch)
        return
    strategy = subject.spec.update_strategy
    if isinstance(subject, StatefulSet) and strategy.type == "RollingUpdate" and strategy.rolling_update is None:
        # Without it, the controller makes a deleted pod again from the old template.
        patch = [
            *patch,
            make_set_operation(unit.document, ("spec", "updateStrategy", "rollingUpdate"), {"partition": 0}),
        ]
    yield Change("recreate" if _touches(patch, "/spec/volumeClaimTemplates") else "patch", named, patch)
    if _leaves_waiting_pods(subject):
        yield from (Change("delete", reference_to(pod)) for pod in unit.unscheduled_pods)


def _follows_its_schedule(unit: FixTarget, patch: list[PatchOperation]) -> bool:
    """Whether the CronJob still says what its Job does around each change. If not, someone has edited it since."""
    newer = value_at(to_document(unit.cron_job), parse_json_pointer(_JOB_TEMPLATE)) if unit.cron_job else None
    around = (parse_json_pointer(operation["path"])[:5] for operation in patch)
    return all(
        normalize_document(value_at(newer, path)) == normalize_document(value_at(unit.document, path))
        for path in around
    )


def _in_place(pod: Pod, patch: list[PatchOperation]) -> bool:
    """Of all that a fix may change in a pod, only added tolerations are allowed. They come too late on a node."""
    return not pod.spec.node_name and all(operation["path"].startswith("/spec/tolerations") for operation in patch)


def _leaves_waiting_pods(workload: PodController) -> bool:
    replaces = isinstance(workload, Deployment) or (
        isinstance(workload, DaemonSet) and workload.spec.update_strategy.type != "OnDelete"
    )
    return not replaces


def _effects(unit: FixTarget, patch: list[PatchOperation]) -> Iterator[str]:
    subject, running = unit.subject, len(unit.pods) - len(unit.unscheduled_pods)
    if isinstance(subject, Pod):
        if not _in_place(subject, patch):
            yield "A pod's spec cannot be changed, so the pod is deleted and created again."
    elif isinstance(subject, Job):
        lost = f", which ends its {format_count(running, 'running pod')}" if running else ""
        again = " Its completed work is done again." if subject.status.succeeded else ""
        yield f"A Job's template cannot be changed, so Job {subject.name} is deleted and created again{lost}.{again}"
        if (owner := subject.controller) and owner.kind == "CronJob" and not unit.cron_job:
            yield f"Its owner, CronJob {owner.name}, is missing from what was read, so its next Job is not changed."
        elif unit.cron_job and not _follows_its_schedule(unit, patch):
            yield f"CronJob {unit.cron_job.name} has been changed since it made this Job, and is left as it is."
    elif subject.spec.strategy.type == "Recreate" and running and _touches(patch, "/spec/template"):
        yield "Its strategy is Recreate, so all its pods stop before the new ones start."
    elif _touches(patch, "/spec/volumeClaimTemplates"):
        yield "Claim templates cannot be changed, so the StatefulSet is deleted without its pods and created again."
