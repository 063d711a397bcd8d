"""Fixes for different workloads that need the same free resources."""

import pytest

from tests.support.builders import (
    node,
    pod,
    taint,
)


@pytest.mark.parametrize(("cpu", "compete"), [("1", False), ("1500m", True)])
def test_fixes_that_count_on_the_same_room_say_so(entry, cpu, compete):
    best = entry(node("a", taints=[taint("t")]), pod(requests={"cpu": cpu}), pod("q", {"cpu": cpu}))["fixes"][0]
    assert (
        any("competes for the same room with the fix for shop/q" in effect for effect in best["sideEffects"]) is compete
    )
