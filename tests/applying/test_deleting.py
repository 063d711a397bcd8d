"""An object is deleted only once a copy is saved, and never if it has come into use."""

import copy
import json
import re
import stat
from pathlib import Path

import pytest

from tests.applying.fake_cluster import (
    CLAIM,
    JOB,
    JOBS_PATH,
    PATCH_DEPLOYMENT,
    RECREATE_JOB,
    STUCK_POD,
)
from tests.support.fake_api import failure, reply
from unpend.applying import polling
from unpend.model.fixes import Change

STUCK_POD_PATH = "/api/v1/namespaces/shop/pods/p"
CLAIM_PATH = "/api/v1/namespaces/shop/persistentvolumeclaims/data"


def test_a_recreated_object_is_saved_whole_and_privately(cluster):
    original = copy.deepcopy(cluster.server.find("jobs", "report"))
    code, printed = cluster.apply(RECREATE_JOB, subject=JOB)
    backup = Path(re.search(r"Saved Job shop/report to (.*)", printed)[1])
    assert (code, json.loads(backup.read_text())) == (0, original)
    assert {stat.S_IMODE(path.stat().st_mode) for path in backup.parent.iterdir()} == {0o600}
    assert cluster.server.writes[0].body["preconditions"] == {"uid": "uid-report", "resourceVersion": "1"}
    assert cluster.get_node_selector("jobs", "report") == {"pool": "memory"}


def test_nothing_is_deleted_if_it_cannot_be_saved(cluster, tmp_path):
    (tmp_path / "state").write_text("a file, not a folder")
    assert (cluster.apply(RECREATE_JOB, subject=JOB).code, cluster.server.writes) == (2, [])


def test_a_failure_between_deleting_and_creating_says_how_to_go_on_or_back(cluster):
    cluster.server.faults[f"POST {JOBS_PATH}"].append(failure(403, "denied by a webhook"))
    code, printed = cluster.apply(RECREATE_JOB, PATCH_DEPLOYMENT, subject=JOB)
    assert code == 3
    progress = re.findall(r"  ((?:not )?done): +(\w+)", printed)
    assert progress == [("done", "delete"), ("not done", "create"), ("not done", "patch")]
    backup = Path(re.search(r"To undo:\n  kubectl .* create -f (.*)\n", printed)[1])
    restorable = json.loads(backup.read_text())
    assert restorable["spec"]["template"]["spec"]["nodeSelector"] == {"pool": "Memory"}
    assert "uid" not in restorable["metadata"]
    fixed = Path(re.search(r"To finish the fix:\n  kubectl .* create -f (\S*) && kubectl .* patch ", printed)[1])
    assert json.loads(fixed.read_text())["spec"]["template"]["spec"]["nodeSelector"] == {"pool": "memory"}


def test_an_interruption_says_how_far_it_got(cluster, monkeypatch):
    def interrupt(_seconds):
        raise KeyboardInterrupt

    monkeypatch.setattr(polling, "sleep", interrupt)
    cluster.server.faults[f"DELETE {JOBS_PATH}/report"].append(reply(200, {}))  # as if a finalizer held it
    code, printed = cluster.apply(RECREATE_JOB, subject=JOB)
    assert code == 130
    assert re.search(r"done: +delete Job shop/report\n  not done: +create Job shop/report again\n\nTo finish", printed)


def test_a_job_whose_pod_has_started_is_not_recreated(cluster):
    cluster.edit_object("pods", "report-1", spec={"nodeName": "n1"})
    assert (cluster.apply(RECREATE_JOB, subject=JOB).code, cluster.server.writes) == (3, [])


@pytest.mark.parametrize("action", ["delete", "recreate"])
def test_a_claim_that_is_bound_at_the_last_moment_is_kept(cluster, action):
    cluster.edit_before_request(f"DELETE {CLAIM_PATH}", "persistentvolumeclaims", "data", status={"phase": "Bound"})
    code, printed = cluster.apply(Change(action, CLAIM))
    assert code == 3
    assert "has become bound" in printed
    assert cluster.server.find("persistentvolumeclaims", "data")["metadata"]["uid"] == "uid-data"


def test_a_pod_that_gets_a_node_at_the_last_moment_is_kept(cluster):
    cluster.edit_before_request(f"DELETE {STUCK_POD_PATH}", "pods", "p", spec={"nodeName": "n1"})
    code, printed = cluster.apply(Change("delete", STUCK_POD))
    assert code == 3
    assert cluster.server.find("pods", "p")
    assert "has got a node" in printed


def test_a_pod_that_an_earlier_step_has_placed_is_kept(cluster):
    code, printed = cluster.apply(PATCH_DEPLOYMENT, Change("delete", STUCK_POD))
    assert (code, [write.method for write in cluster.server.writes]) == (0, ["PATCH"])
    assert "Not needed: delete Pod shop/p" in printed
