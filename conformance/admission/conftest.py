"""One control plane for all these tests, with the admission plugins that are off by default."""

import pytest

from conformance.control_plane.plane import ControlPlane

PLUGINS = "--enable-admission-plugins=PodNodeSelector,PodTolerationRestriction,ExtendedResourceToleration"


@pytest.fixture(scope="package")
def plane():
    with ControlPlane(scheduler=True, controller_manager=True, apiserver_flags=[PLUGINS]) as running:
        yield running
