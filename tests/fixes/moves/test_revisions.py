"""Rolling back, and deleting a leftover pod, where pods wait for a node."""

import pytest

from tests.fixes.helpers import list_actions, read_demo_entry
from tests.support.builders import node, pod, taint, workload
from tests.support.container_builders import DAY, HOUR
from tests.support.revision_builders import UNSCHEDULED, WELL, revision, rollout, without_kind

TOO_LARGE = revision(UNSCHEDULED, memory="9Gi")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_rollback_comes_first_if_the_change_is_the_obstacle(entry, kind):
    fix = entry(*rollout(kind, revision(WELL, WELL), TOO_LARGE))["fixes"][0]
    assert (fix["title"], fix["risk"]) == ("Roll back to revision 1", "low")
    undo, *deletions = fix["delivery"]["commands"]
    assert undo == f"kubectl -n shop rollout undo {kind.lower()}/p --to-revision=1"
    assert deletions == (
        ["kubectl -n shop delete pod/p-2 --ignore-not-found --wait=false"] if kind == "StatefulSet" else []
    )
    assert not [effect for effect in fix["sideEffects"] if "replaces" in effect]


def test_a_rollout_that_only_blocks_itself_keeps_its_change(unpend):
    first, *_, last = read_demo_entry(unpend, "rollout-blocks-itself")["fixes"]
    assert "maxUnavailable" in first["title"]
    assert (last["title"], last["risk"]) == ("Roll back to revision 1", "medium")


def test_a_rollback_names_what_else_it_takes_back(entry):
    fix = entry(*rollout("Deployment", revision(WELL), revision(UNSCHEDULED, memory="9Gi", tag="2")))["fixes"][0]
    assert fix["sideEffects"] == ["It also takes back the change of the image."]


def test_a_paused_deployment_is_patched_and_resumed(entry):
    fix = entry(*rollout("Deployment", revision(WELL), TOO_LARGE, paused=True))["fixes"][0]
    assert fix["title"] == "Roll back to revision 1, and resume the rollout"
    assert "rollout undo" not in str(fix["delivery"])


@pytest.mark.parametrize("paused", [False, True])
def test_a_rollback_of_a_credential_is_offered_only_as_an_undo(entry, paused):
    old, new = ({"env": [{"name": "DB_PASSWORD", "value": value}]} for value in ("planted-old", "planted-new"))
    objects = rollout("Deployment", revision(WELL, **old), revision(UNSCHEDULED, memory="9Gi", **new), paused=paused)
    printed = str(entry(*objects))
    assert ("Roll back" in printed, "planted" in printed) == (not paused, False)


def test_the_id_of_a_rollback_tells_nothing_of_a_credential(entry):
    def find_id(password):
        old, new = ({"env": [{"name": "DB_PASSWORD", "value": value}]} for value in (password, "other"))
        objects = rollout("Deployment", revision(WELL, **old), revision(UNSCHEDULED, memory="9Gi", **new))
        return next(fix["id"] for fix in entry(*objects)["fixes"] if fix["title"].startswith("Roll back"))

    assert find_id("summer") == find_id("winter")


def test_a_rollback_drops_no_device(titles):
    gpu = revision(UNSCHEDULED, resources={"limits": {"nvidia.com/gpu": "1"}})
    assert "Roll back to revision 1" not in titles(*rollout("Deployment", revision(WELL), gpu))


@pytest.mark.parametrize("strategy", ["RollingUpdate", "OnDelete"])
@pytest.mark.parametrize("unread", ["", "ControllerRevision"])
def test_a_leftover_pod_is_only_deleted(entry, strategy, unread):
    revisions = revision(UNSCHEDULED, memory="9Gi", age=HOUR), revision(WELL, age=DAY)
    objects = rollout("StatefulSet", *revisions, status={"currentRevision": "p-h2"}, updateStrategy={"type": strategy})
    [fix] = entry(*without_kind(unread, objects))["fixes"]
    assert list_actions(fix) == [("delete", "Pod", "p-0")]


def test_a_leftover_pod_does_not_help_if_the_present_template_is_too_large_too(titles):
    objects = rollout("StatefulSet", revision(WELL), revision(UNSCHEDULED, memory="9Gi"), revision(memory="8Gi"))
    assert titles(*objects)[0] == "Roll back to revision 1"


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_change_that_is_only_checked_has_no_way_back_and_no_leftover(unpend, dump, kind):
    cluster = dump(*rollout(kind, revision(WELL, WELL)))
    manifest = dump(rollout(kind, revision(WELL, WELL, memory="9Gi"))[0], name="manifest.json")
    assert "Lower the memory request from 9Gi" in unpend("check", "--from", cluster, "-f", manifest).out


def test_a_fix_must_also_serve_the_rest_of_a_stateful_sets_rollout(titles):
    """Each new pod needs a node with the label to itself."""
    selective = revision(UNSCHEDULED, memory="3Gi", spec={"nodeSelector": {"disk": "ssd"}})
    offered = titles(*rollout("StatefulSet", revision(WELL), selective))
    assert "Label node n0 with disk=ssd" not in offered
    assert "Label node n0 with disk=ssd and label node n1 with disk=ssd" in offered


@pytest.mark.parametrize(("strategy", "is_enough"), [("RollingUpdate", False), ("OnDelete", True)])
def test_a_fix_must_also_serve_the_rest_of_a_daemon_sets_rollout(titles, strategy, is_enough):
    """Nothing can make room for the larger pod on n0, which the rollout has yet to reach."""
    revisions = revision(WELL), revision(UNSCHEDULED, memory="3Gi")
    agent = rollout("DaemonSet", *revisions, updateStrategy={"type": strategy})
    tolerant = {"tolerations": [{"operator": "Exists"}]}
    neighbour = workload("Deployment", "n", on=["n1"], requests={"memory": "3Gi"}, pod_spec=tolerant)
    others = [*neighbour, pod("bare", {"memory": "2Gi"}, on="n0"), node("spare", taints=[taint("spare")])]
    assert ("Move shop/n-0 off n1" in titles(*agent, *others)) is is_enough
