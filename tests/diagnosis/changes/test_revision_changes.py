"""What a report says that a revision changed, and against which other."""

import pytest

from tests.support.container_builders import DAY, HOUR, MINUTE, ago
from tests.support.revision_builders import CRASHING, NO_IMAGE, UNSCHEDULED, WELL, revision, rollout, without_kind

CONTAINER = "spec.template.spec.containers[app]"
RESTARTED = {"kubectl.kubernetes.io/restartedAt": "2026-02-01T11:48:00Z"}


@pytest.fixture
def told(unpend, dump):
    """Returns the text of `why` on one line."""
    return lambda objects: " ".join(unpend("--from", dump(*objects)).out.split())


@pytest.fixture
def changed(unpend, dump):
    """Returns `changed` of the last stuck pod."""
    return lambda objects: unpend("--from", dump(*objects), "-o", "json").report["pods"][-1]["changed"]


def conditions(progressing="ReplicaSetUpdated", unavailable_for=None):
    listed = [{"type": "Progressing", "status": "True", "reason": progressing}]
    if unavailable_for:
        listed.append({"type": "Available", "status": "False", "lastTransitionTime": ago(unavailable_for)})
    return {"conditions": listed}


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_the_change_is_told_once(told, kind):
    text = told(rollout(kind, revision(WELL, WELL), revision(CRASHING, tag="2")))
    assert "Revision 2 changed the image from app:1 to app:2. Revision 1 still runs well on 2 pods." in text
    assert "Only revision" not in text


@pytest.mark.parametrize(("state", "first"), [(UNSCHEDULED, "resources.requests.memory"), (NO_IMAGE, "image")])
def test_what_can_explain_the_cause_comes_first_and_a_restart_last(changed, state, first):
    memory = "9Gi" if state is UNSCHEDULED else "2Gi"
    fields = changed(
        rollout("Deployment", revision(WELL), revision(state, tag="2", memory=memory, annotations=RESTARTED))
    )
    assert (fields[0]["path"], len(fields)) == (f"{CONTAINER}.{first}", 3)
    assert fields[-1]["path"].endswith("restartedAt")


def test_a_template_whose_replica_set_was_refused_is_compared_too(told):
    message = 'Failed to create new replica set "p-2": admission webhook "tags.example.invalid" denied the request: no'
    refused = {"type": "Progressing", "status": "False", "reason": "ReplicaSetCreateError", "message": message}
    objects = rollout("Deployment", revision(WELL), revision(tag="latest"), status={"conditions": [refused]})
    text = told([item for item in objects if item["metadata"]["name"] != "p-h2"])
    assert "The new revision changed the image from app:1 to app:latest. Revision 1 still runs well on 1 pod." in text
    assert "rollout undo deployment/p --to-revision=1" in text


@pytest.mark.parametrize(
    ("name", "before", "after", "is_shown"),
    [
        ("LOG_LEVEL", "info", "DEBUG", True),
        ("HEAP", "512m", "2g", True),
        ("DB_PASS", "1234", "4321", False),
        ("SALT", "off", "pepper", False),
    ],
)
def test_a_value_that_is_plainly_a_setting_is_shown(told, name, before, after, is_shown):
    old, new = ({"env": [{"name": name, "value": value}]} for value in (before, after))
    text = told(rollout("Deployment", revision(WELL, **old), revision(CRASHING, **new)))
    values = f" from {before} to {after}" if is_shown else ""
    assert f"changed variable {name}{values}." in text


def test_no_other_value_of_a_variable_is_shown(changed, told):
    old, new = ({"env": [{"name": "MODE", "value": value}]} for value in ("planted-old", "planted-new"))
    objects = rollout("Deployment", revision(WELL, **old), revision(CRASHING, **new))
    assert changed(objects) == [{"path": f"{CONTAINER}.env[MODE].value", "before": None, "after": None}]
    assert "planted" not in told(objects)


@pytest.mark.parametrize(
    ("annotations", "words"),
    [(RESTARTED, "only restarted the pods"), ({"checksum/config": "9f86"}, "content of a ConfigMap or Secret")],
)
def test_an_annotation_that_only_brings_a_rollout_about_is_explained(told, annotations, words):
    assert words in told(rollout("Deployment", revision(WELL), revision(CRASHING, annotations=annotations)))


def test_a_revision_that_never_ran_is_passed_over(told):
    objects = rollout("Deployment", revision(WELL), revision(tag="2"), revision(NO_IMAGE, tag="3"))
    assert "Compared with revision 1, revision 3 changed the image from app:1 to app:3." in told(objects)


@pytest.mark.parametrize(("unavailable_for", "ran"), [(5 * HOUR, "1"), (12 * MINUTE, "2"), (9 * DAY, None)])
def test_the_start_of_an_outage_shows_which_revision_ran(changed, unavailable_for, ran):
    revisions = revision(age=9 * DAY), revision(tag="2", age=5 * HOUR), revision(NO_IMAGE, tag="3")
    fields = changed(rollout("Deployment", *revisions, status=conditions(unavailable_for=unavailable_for)))
    assert [field["before"] for field in fields] == ([f"example.invalid/app:{ran}"] if ran else [])


def test_a_revision_that_was_replaced_within_minutes_is_taken_to_have_failed(told):
    objects = rollout("DaemonSet", revision(), revision(tag="2", age=15 * MINUTE), revision(CRASHING, tag="3"))
    assert "from app:1 to app:3. Revision 1 has no pods left." in told(objects)


@pytest.mark.parametrize(
    ("revisions", "progressing", "is_blamed"),
    [
        ((revision(), revision(CRASHING, tag="2")), "NewReplicaSetAvailable", True),
        ((revision(), revision(CRASHING, tag="2", age=5 * DAY)), "NewReplicaSetAvailable", False),
        ((revision(), revision(CRASHING, tag="2", age=5 * DAY)), "ProgressDeadlineExceeded", True),
        ((revision(), revision(UNSCHEDULED, memory="9Gi")), "NewReplicaSetAvailable", False),
        ((revision(), revision(WELL, CRASHING, tag="2")), "NewReplicaSetAvailable", False),
        ((revision(WELL, CRASHING), revision(CRASHING, tag="2")), "ReplicaSetUpdated", False),
        ((revision(CRASHING), revision(CRASHING, tag="2")), "ReplicaSetUpdated", False),
    ],
)
def test_a_revision_is_not_blamed_if_it_ran_well_or_old_pods_fail_alike(changed, revisions, progressing, is_blamed):
    assert bool(changed(rollout("Deployment", *revisions, status=conditions(progressing)))) == is_blamed


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
def test_without_controller_revisions_the_pods_are_compared(told, kind):
    text = told(without_kind("ControllerRevision", rollout(kind, revision(WELL), revision(CRASHING, tag="2"))))
    assert "The new revision changed the image from app:1 to app:2. The revision before still runs well" in text
    assert f"kubectl rollout history {kind.lower()}/p" in text


def test_what_pods_do_not_show_is_not_taken_for_no_change(told):
    objects = rollout("StatefulSet", revision(WELL), revision(CRASHING, args=["-v"]))
    text = told(without_kind("ControllerRevision", objects))
    assert "cannot be told, because the dump holds no controllerrevisions" in text
