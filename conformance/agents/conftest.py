import os

import pytest

from conformance.agents.site import Site
from conformance.control_plane.plane import ControlPlane


@pytest.fixture(scope="package")
def plane():
    flags = (
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    )
    with ControlPlane(apiserver_flags=flags) as running:
        yield running


@pytest.fixture
def site(plane, tmp_path):
    made = Site(plane, f"n{os.urandom(4).hex()}", tmp_path)
    yield made
    made.clear()
