"""Moves that let a Deployment's rollout go on."""

from tests.support.builders import (
    node,
    taint,
    workload,
)


def test_a_paused_rollout_is_resumed(titles):
    objects = node("a", taints=[taint("t")]), *workload("Deployment", paused=True)
    assert titles(*objects) == ["Tolerate the taint t:NoSchedule and resume the paused rollout"]
