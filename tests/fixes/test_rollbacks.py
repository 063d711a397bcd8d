"""Rolling back, and deleting a leftover pod, where pods have a node and fail."""

import pytest

from tests.fixes.helpers import list_actions
from tests.support.builders import claim, claim_volumes, pod, volume
from tests.support.container_builders import DAY, HOUR, status_of, waiting
from tests.support.revision_builders import CRASHING, NO_IMAGE, WELL, revision, rollout

ON_DELETE = {"type": "OnDelete"}


def list_rollbacks(reported):
    return [fix for fix in reported["fixes"] if fix["title"].startswith("Roll back")]


@pytest.mark.parametrize("state", [CRASHING, NO_IMAGE])
@pytest.mark.parametrize(
    ("kind", "spec", "deletes"),
    [
        ("Deployment", {}, False),
        ("DaemonSet", {}, False),
        ("DaemonSet", {"updateStrategy": ON_DELETE}, True),
        ("StatefulSet", {}, True),
        ("StatefulSet", {"podManagementPolicy": "Parallel"}, False),
    ],
)
def test_a_rollback_deletes_the_pod_that_its_controller_would_keep(entry, state, kind, spec, deletes):
    [fix] = entry(*rollout(kind, revision(WELL), revision(state, tag="2"), **spec))["fixes"]
    assert (fix["risk"], "that revision is running now" in fix["checked"]) == ("low", True)
    assert list_actions(fix) == [("patch", kind, "p"), *[("delete", "Pod", "p-1")] * deletes]


def test_a_revision_without_pods_is_not_said_to_run(entry):
    [fix] = entry(*rollout("StatefulSet", revision(), revision(NO_IMAGE, tag="2")))["fixes"]
    assert (fix["risk"], "no pod left to show that it still works" in fix["checked"]) == ("medium", True)


def test_the_old_pods_must_fit(entry):
    objects = rollout("StatefulSet", revision(memory="3Gi"), revision(NO_IMAGE, tag="2"))
    assert list_rollbacks(entry(*objects))
    assert not list_rollbacks(entry(*objects, pod("other", {"memory": "2Gi"}, on="n0")))


@pytest.mark.parametrize(
    "stuck",
    [revision(NO_IMAGE, args=["-v"]), revision(CRASHING, annotations={"kubectl.kubernetes.io/restartedAt": "1"})],
)
def test_a_change_that_cannot_explain_the_failure_is_not_rolled_back(entry, stuck):
    assert not list_rollbacks(entry(*rollout("Deployment", revision(WELL), stuck)))


def test_a_misspelt_config_map_is_rolled_back(entry):
    no_config = "Pending", status_of(waiting("CreateContainerConfigError", 'configmap "setings" not found'))
    old, new = ({"envFrom": [{"configMapRef": {"name": name}}]} for name in ("settings", "setings"))
    assert list_rollbacks(entry(*rollout("Deployment", revision(WELL, **old), revision(no_config, **new))))


def test_a_pod_on_a_lost_node_is_not_rolled_back(entry):
    objects = rollout("Deployment", revision(WELL), revision(CRASHING, tag="2"))
    objects[-1]["status"]["conditions"][0] |= {"status": "Unknown", "lastTransitionTime": "2026-02-01T11:00:00Z"}
    assert not list_rollbacks(entry(*objects))


@pytest.mark.parametrize(("state", "warns"), [(CRASHING, True), (NO_IMAGE, False)])
def test_a_newer_image_that_has_run_on_the_data_is_warned_of(entry, state, warns):
    spec = {"volumes": claim_volumes("data")}
    objects = rollout("StatefulSet", revision(spec=spec), revision(state, tag="2", spec=spec))
    [fix] = entry(*objects, claim(volume="pv"), volume())["fixes"]
    assert any("migrated" in effect for effect in fix["sideEffects"]) == warns


@pytest.mark.parametrize("state", [CRASHING, NO_IMAGE])
def test_after_a_rollback_the_leftover_pod_is_only_deleted(entry, state):
    revisions = revision(state, tag="2", age=HOUR), revision(WELL, age=DAY)
    reported = entry(*rollout("StatefulSet", *revisions, status={"currentRevision": "p-h2"}))
    assert [list_actions(fix) for fix in reported["fixes"]] == [[("delete", "Pod", "p-0")]]
    assert "kubectl delete" not in str(reported["advice"])


def test_a_template_that_has_never_run_is_only_suggested_for_a_crash(entry):
    reported = entry(*rollout("StatefulSet", revision(CRASHING), revision(tag="2")))
    assert (reported["fixes"], list_actions(reported["suggestions"][0])) == ([], [("delete", "Pod", "p-0")])


def test_a_partition_keeps_its_pod(entry):
    strategy = {"rollingUpdate": {"partition": 1}}
    reported = entry(*rollout("StatefulSet", revision(NO_IMAGE), revision(tag="2"), updateStrategy=strategy))
    assert reported["fixes"] == []
