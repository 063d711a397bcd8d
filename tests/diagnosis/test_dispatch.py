"""Only a pod that is still meant to run is diagnosed."""

import pytest

from tests.support.builders import clock, node, pod, timestamp


@pytest.mark.parametrize("fields", [{"status": {"phase": "Succeeded"}}, {"meta": {"deletionTimestamp": timestamp(1)}}])
def test_finished_and_terminating_pods_are_not_listed(ask, fields):
    assert ask(node("a"), pod(requests={"cpu": "9"}, **fields), clock(9)) is None
