"""How far a rolling update may go at once: `maxSurge` and `maxUnavailable`, as numbers of pods."""

from typing import NamedTuple, Self

from unpend.model.objects.workloads import PodController, RollingUpdate


class RolloutLimits(NamedTuple):
    """How many pods a Deployment's rolling update may have in all, and how few available."""

    max_pods: int
    min_available: int

    @classmethod
    def from_deployment(cls, deployment: PodController) -> Self:
        replicas = deployment.spec.replicas
        update = deployment.spec.strategy.rolling_update or RollingUpdate()
        surge = _count_pods(update.max_surge, replicas, round_up=True)
        unavailable = _count_pods(update.max_unavailable, replicas, round_up=False)
        if not surge and not unavailable:
            unavailable = 1
        return cls(replicas + surge, replicas - unavailable)


def count_concurrent_daemon_updates(daemon_set: PodController, node_count: int) -> int:
    """Unlike a Deployment's, both percentages round up, and a surge takes the place of `maxUnavailable`."""
    update = daemon_set.spec.update_strategy.rolling_update or RollingUpdate()
    surge = _count_pods(update.max_surge or 0, node_count, round_up=True)
    unavailable = _count_pods(update.max_unavailable or 1, node_count, round_up=True)
    return max(surge or unavailable, 1)


def _count_pods(written: int | str | None, total: int, *, round_up: bool) -> int:
    """Reads a number or a percentage. What is not set is a Deployment's default, and what is malformed is 0."""
    text = "25%" if written is None else str(written)
    digits = text.rstrip("%")
    number = int(digits) if digits.isdecimal() else 0
    if not text.endswith("%"):
        return number
    count, remainder = divmod(number * total, 100)
    return count + 1 if round_up and remainder else count
