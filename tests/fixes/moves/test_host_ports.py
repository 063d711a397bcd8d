"""Fixes for a host port that is taken."""

import pytest

from tests.support.builders import (
    container,
    node,
    pod,
    workload,
)


@pytest.mark.parametrize(
    ("holder", "host_network", "offered"),
    [
        ({"app": "other"}, False, ["Change the hostPort from 80 to 81"]),
        ({"app": "p"}, False, ["Drop the hostPort 80"]),
        ({"app": "other"}, True, []),
    ],
)
def test_a_taken_host_port_is_changed_unless_the_program_binds_it(titles, holder, host_network, offered):
    listening = {"containers": [container(ports=[{"containerPort": 80, "hostPort": 80}])]}
    stuck = workload("Deployment", pod_spec=listening | {"hostNetwork": host_network})
    assert titles(node("a"), pod("holder", on="a", labels=holder, **listening), *stuck)[:1] == offered
