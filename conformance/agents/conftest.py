"""The tests of agents share one control plane, which each leaves without nodes or pods."""

import os

import pytest

from conformance.agents.sandbox import Sandbox
from conformance.control_plane.plane import POLICY_FLAGS, ControlPlane


@pytest.fixture(scope="package")
def plane():
    with ControlPlane(apiserver_flags=POLICY_FLAGS) as plane:
        yield plane


@pytest.fixture
def sandbox(plane, tmp_path):
    sandbox = Sandbox(plane, f"n{os.urandom(4).hex()}", tmp_path)
    yield sandbox
    sandbox.clear()
