"""What is said to happen when Terraform applies the change of a pool."""

import pytest

from unpend.catalog.pool_definitions import PoolChange, PoolOrigin, PoolSpec
from unpend.delivery.pools.terraform_arguments import describe_terraform_side_effects
from unpend.sources.pools.managed_clouds import GKE_NODE_POOL


@pytest.mark.parametrize(
    ("is_count_ignored", "expected"),
    [(False, ["A change of initial_node_count replaces pool w and all its nodes."]), (True, [])],
)
def test_initial_node_count_replaces_the_pool_unless_it_is_ignored(is_count_ignored, expected):
    pool = PoolSpec(name="w", origin=PoolOrigin("terraform", "plan.json", ()), machine_type="small", zones=("a",))
    side_effects = describe_terraform_side_effects(
        PoolChange(pool, count=3), GKE_NODE_POOL, ["initial_node_count"], is_count_ignored=is_count_ignored
    )
    assert list(side_effects) == expected
