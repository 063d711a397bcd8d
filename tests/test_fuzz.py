"""A short run of each fuzz target. `make fuzz` is the long one."""

from random import Random

import pytest

from fuzz.targets import TARGETS


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.__name__)
def test_no_input_is_mishandled(target, tmp_path):
    for seed in range(int(40 * TARGETS[target])):
        target(Random(seed), tmp_path)
