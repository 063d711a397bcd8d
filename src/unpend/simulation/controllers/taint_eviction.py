"""The controller that deletes pods from nodes with NoExecute taints. It consults no disruption budget."""

from collections.abc import Iterator

from unpend.model.objects.nodes import Taint, Toleration


def find_evicting_taints(taints: tuple[Taint, ...], tolerations: tuple[Toleration, ...]) -> Iterator[tuple[Taint, int]]:
    """Each taint that would evict the pod, and after how many seconds. Only the first matching toleration counts."""
    for taint in taints:
        if taint.effect != "NoExecute":
            continue
        first_match = next((toleration for toleration in tolerations if toleration.tolerates(taint)), None)
        if first_match is None:
            yield taint, 0
        elif first_match.toleration_seconds is not None:
            yield taint, max(first_match.toleration_seconds, 0)
