"""A short run of each fuzz target. `make fuzz` is the long one."""

from random import Random

import pytest

from fuzz.targets import TARGETS

ROUNDS = 40


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_no_input_is_mishandled(target, tmp_path):
    for seed in range(int(ROUNDS * target.inputs_per_round)):
        target.run(Random(seed), tmp_path)
