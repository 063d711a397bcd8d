"""Moves that let a Deployment's rollout go on: taking old pods down sooner, or resuming it."""

from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.findings import Finding
from unpend.fixes.moves.move import Impact, Move
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Deployment
from unpend.model.patches import FieldPath, PatchOperation, make_set_operation
from unpend.simulation.admission.errors import QuotaExceededError
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.simulation.state import RolloutState

_MAX_UNAVAILABLE_PATH = ("spec", "strategy", "rollingUpdate", "maxUnavailable")
_DOWNTIME = "During every rollout from now on, there is a moment when no pod is available."
_QUOTA_DELAY = (
    "The quota counts an old pod until it is gone, and the controller retries with a growing delay. So each new pod "
    "can come up to 17 minutes after an old one has stopped."
)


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
        side_effects = [_DOWNTIME]
    else:
        side_effects = [f"A rollout may leave as few as {min_available} of its {replicas} pods available."]
    if isinstance(state.admission_error, QuotaExceededError):
        side_effects.append(_QUOTA_DELAY)
    old_pods_go = "one old pod goes" if max_unavailable == 1 else f"{max_unavailable} old pods go"

    def build_patch(document: RawObject, _spec_path: FieldPath) -> list[PatchOperation]:
        return [make_set_operation(document, _MAX_UNAVAILABLE_PATH, max_unavailable)]

    yield Move(
        key="strategy",
        title=f"set the rollout's maxUnavailable to {max_unavailable}, so that {old_pods_go} first",
        risk="medium" if causes_downtime or max_unavailable > 1 else "low",
        cost=(3 if causes_downtime else 0.5) + max_unavailable / 2,
        side_effects=tuple(side_effects),
        build_patch=build_patch,
        impact=Impact.CORRECTION,
    )


def suggest_recreate(target: FixTarget, state: RolloutState) -> Iterator[Move]:
    """Has the old pods go first, if one of them keeps a volume from a new pod."""
    old_pods = (*state.old_available, *state.old_unavailable)
    if not state.limits or not any(wait.attachment.holder in old_pods for wait in state.volume_waits):
        return

    def build_patch(document: RawObject, _spec_path: FieldPath) -> list[PatchOperation]:
        # The API server refuses this type beside a rollingUpdate, so the whole strategy is replaced.
        return [make_set_operation(document, ("spec", "strategy"), {"type": "Recreate"})]

    if isinstance(target.subject, Deployment):
        yield Move(
            key="strategy",
            title="set the strategy to Recreate, so that the old pod gives up the volume first",
            risk="medium",
            cost=1,
            side_effects=(_DOWNTIME,),
            build_patch=build_patch,
            impact=Impact.CORRECTION,
        )


def is_blocked_by_own_rollout(cluster: Cluster, finding: Finding) -> bool:
    """Whether a pod has a node, and waits there for a volume that a live, older pod of its Deployment holds."""
    pod = finding.subject
    if finding.verdict != "starting" or not isinstance(pod, Pod) or not pod.claim_names:
        return False
    from unpend.diagnosis.volumes.multi_attach import is_held_by_older_revision

    return is_held_by_older_revision(cluster, pod)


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
        impact=Impact.FREE,
    )
