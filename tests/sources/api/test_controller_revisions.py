"""ControllerRevisions are read only where they are needed, and can be done without."""

import pytest

from tests.support.fake_api import write_kubeconfig
from tests.support.revision_builders import NO_IMAGE, WELL, revision, rollout
from unpend.model.kinds import ALL_KINDS


@pytest.mark.parametrize(("state", "is_forbidden"), [(WELL, False), (NO_IMAGE, False), (NO_IMAGE, True)])
def test_they_are_read_for_a_stuck_workload(server, unpend, tmp_path, state, is_forbidden):
    for manifest in rollout("StatefulSet", revision(WELL), revision(state, tag="2"), status={"readyReplicas": 2}):
        server.objects.setdefault(ALL_KINDS[manifest["kind"]].resource, []).append(manifest)
    server.forbids = lambda resource, _namespace: is_forbidden and resource == "controllerrevisions"
    text = unpend("--kubeconfig", write_kubeconfig(tmp_path / "config", server.cluster, namespace="shop")).out
    is_stuck = state is NO_IMAGE
    assert any("controllerrevisions" in request.path for request in server.requests) == is_stuck
    assert ("changed the image" in text, "Roll back" in text) == (is_stuck, is_stuck and not is_forbidden)
