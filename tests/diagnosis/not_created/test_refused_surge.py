"""A DaemonSet whose old pods all run, while its surge is refused."""

import pytest

from tests.support.quota_builders import exceeded, quota, refusal
from tests.support.revision_builders import WELL, revision, rollout

SURGE = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
COUNTS = {"observedGeneration": 2, "desiredNumberScheduled": 1, "currentNumberScheduled": 1, "numberReady": 1}


@pytest.mark.parametrize(("updated", "verdicts"), [(0, ["not-created"]), (1, [])])
def test_a_refused_surge_stalls_the_rollout(unpend, dump, updated, verdicts):
    revisions = (revision(), revision(WELL, tag="2")) if updated else (revision(WELL), revision(tag="2"))
    objects = rollout(
        "DaemonSet", *revisions, status=COUNTS | {"updatedNumberScheduled": updated}, updateStrategy=SURGE
    )
    cluster = dump(*objects, quota({"pods": (1, 1)}), refusal(exceeded("pods"), "DaemonSet"))
    ran = unpend("-n", "shop", "--from", cluster, "-o", "json")
    assert (ran.code, [entry["verdict"] for entry in ran.report["pods"]]) == (len(verdicts), verdicts)
