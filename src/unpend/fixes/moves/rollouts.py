"""Moves that let a Deployment's rollout go on: taking old pods down sooner, or resuming it."""

from collections.abc import Iterator

from unpend.fixes.moves.move import Move
from unpend.model.objects.workloads import Deployment
from unpend.model.patches import FieldPath, PatchOperation, make_set_operation
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.simulation.state import RolloutState

_MAX_UNAVAILABLE_PATH = ("spec", "strategy", "rollingUpdate", "maxUnavailable")


def suggest_higher_max_unavailable(target: FixTarget, state: RolloutState) -> Iterator[Move]:
    """Yields the move that raises maxUnavailable by one, so that one more old pod makes way for a new one."""
    has_old_pods = state.old_available or state.old_unavailable
    if not isinstance(target.subject, Deployment) or not state.limits or not has_old_pods:
        return
    replicas = target.subject.spec.replicas
    min_available = state.limits.min_available - 1
    if min_available < 0:
        return
    max_unavailable = replicas - min_available
    causes_downtime = min_available == 0 and bool(state.old_available)
    if min_available == 0:
        side_effect = "During every rollout from now on, there is a moment when no pod is available."
    else:
        side_effect = f"A rollout may leave as few as {min_available} of its {replicas} pods available."
    old_pods_go = "one old pod goes" if max_unavailable == 1 else f"{max_unavailable} old pods go"

    def build_patch(document: RawObject, _spec_path: FieldPath) -> list[PatchOperation]:
        return [make_set_operation(document, _MAX_UNAVAILABLE_PATH, max_unavailable)]

    yield Move(
        key="strategy",
        title=f"set the rollout's maxUnavailable to {max_unavailable}, so that {old_pods_go} first",
        risk="medium" if causes_downtime or max_unavailable > 1 else "low",
        cost=(3 if causes_downtime else 0.5) + max_unavailable / 2,
        side_effects=(side_effect,),
        build_patch=build_patch,
    )


def suggest_resume(target: FixTarget) -> Iterator[Move]:
    if not isinstance(target.subject, Deployment) or not target.subject.spec.paused:
        return
    patch = [make_set_operation(target.document, ("spec", "paused"), value=False)]
    yield Move(
        key="resume",
        title="resume the paused rollout",
        risk="medium",
        cost=1,
        side_effects=("Ask whoever paused it first: all that was changed since then is rolled out too.",),
        build_patch=lambda _document, _spec_path: patch,
    )
