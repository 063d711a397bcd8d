import pytest

from tests.support.builders import api_object, container, node, owned_by, pod
from tests.support.container_builders import ago, backing_off, ended, ready_node, started_pod, status_of, waiting
from tests.support.suggestion_builders import failing_workload, list_suggestions, patch_pod_spec

KILLED = ended(137, reason="OOMKilled")


def memory(request=None, limit=None):
    amounts = {"requests": request, "limits": limit}
    return {"resources": {field: {"memory": amount} for field, amount in amounts.items() if amount}}


def small_node(allocatable):
    return node("a", allocatable={"memory": allocatable}, status={"conditions": ready_node()["status"]["conditions"]})


@pytest.mark.parametrize(
    ("before", "after", "title"),
    [
        (memory("64Mi", "256Mi"), memory("64Mi", "512Mi"), "Raise the memory limit from 256Mi to 512Mi"),
        (memory("1Gi", "1Gi"), memory("2Gi", "2Gi"), "Raise the memory request and limit from 1Gi to 2Gi"),
        (memory("100Mi"), memory("200Mi"), "Raise the memory request from 100Mi to 200Mi"),
    ],
)
def test_a_killed_container_gets_twice_the_memory(unpend, dump, before, after, title):
    objects = failing_workload(KILLED, before)
    (suggestion,) = list_suggestions(unpend, dump(ready_node(), *objects))
    assert suggestion["title"] == title
    assert patch_pod_spec(objects, suggestion)["containers"][0]["resources"] == after["resources"]
    assert suggestion["checked"].endswith("is enough cannot be told from here")


def test_only_the_limit_grows_if_a_larger_request_would_not_fit(unpend, dump):
    objects = failing_workload(KILLED, memory("1Gi", "1Gi"))
    neighbour = pod("other", {"memory": "2Gi"}, on="a", namespace="team")
    (suggestion,) = list_suggestions(unpend, dump(small_node("3584Mi"), neighbour, *objects))
    assert patch_pod_spec(objects, suggestion)["containers"][0]["resources"] == memory("1Gi", "2Gi")["resources"]
    assert suggestion["risk"] != "low"


def test_a_default_request_does_not_grow_with_a_limit_that_is_written_for_the_first_time(unpend, dump):
    defaults = {"type": "Container", "default": {"memory": "256Mi"}, "defaultRequest": {"memory": "64Mi"}}
    limit_range = api_object("LimitRange", "defaults", "shop", spec={"limits": [defaults]})
    objects = failing_workload(KILLED, memory("64Mi", "256Mi"), template_app={})
    (suggestion,) = list_suggestions(unpend, dump(ready_node(), limit_range, *objects))
    assert patch_pod_spec(objects, suggestion)["containers"][0]["resources"] == memory("64Mi", "512Mi")["resources"]


def test_the_pods_own_limit_is_raised_if_the_container_has_none(unpend, dump):
    objects = failing_workload(KILLED, {}, **memory("128Mi", "256Mi"))
    (suggestion,) = list_suggestions(unpend, dump(ready_node(), *objects))
    assert patch_pod_spec(objects, suggestion)["resources"] == memory("128Mi", "512Mi")["resources"]


@pytest.mark.parametrize(
    ("app", "template_app"),
    [({}, {}), (memory("64Mi", "256Mi"), memory("64Mi", "1Gi")), (memory("64Mi", "3Gi"), memory("64Mi", "3Gi"))],
    ids=["no figure to start from", "raised already", "more than any node has"],
)
def test_without_a_suggestion_the_advice_stays(ask, app, template_app):
    entry = ask(small_node("4Gi"), *failing_workload(KILLED, app, template_app=template_app))
    assert entry["suggestions"] == []
    assert "memory" in entry["advice"][0]


def test_a_stateful_sets_crashing_pod_is_deleted_since_its_controller_would_wait_for_it(unpend, dump):
    objects = failing_workload(KILLED, memory("64Mi", "256Mi"), kind="StatefulSet")
    (suggestion,) = list_suggestions(unpend, dump(ready_node(), *objects))
    actions = [(change["action"], change["object"]["name"]) for change in suggestion["changes"]]
    assert actions == [("patch", "web"), ("delete", "web-0")]


def test_a_job_that_gave_up_is_made_again_with_more_memory(unpend, dump):
    app = memory("64Mi", "256Mi")
    failure = {"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded", "lastTransitionTime": ago(50)}
    template = {"spec": {"containers": [container(**app)], "restartPolicy": "Never"}}
    job = api_object("Job", "web", "shop", spec={"template": template}, status={"conditions": [failure]})
    attempt = started_pod(
        status_of(KILLED), app=app, meta=owned_by("Job", "web"), status={"phase": "Failed"}, restartPolicy="Never"
    )
    (suggestion,) = list_suggestions(unpend, dump(ready_node(), job, attempt))
    assert [change["action"] for change in suggestion["changes"]] == ["recreate"]
    assert suggestion["checked"].startswith("the pod then fits a")


def test_the_text_sets_a_suggestion_apart_from_a_fix(unpend, dump):
    result = unpend("-A", "--from", dump(ready_node(), *failing_workload(KILLED, memory("64Mi", "256Mi"))))
    assert result.code == 1
    assert "Try (low risk): Raise the memory limit from 256Mi to 512Mi." in result.out
    assert "Fix" not in result.out
    assert "make the program use less" not in result.out


def test_no_request_is_cut_to_make_room_for_more_memory(unpend, dump):
    objects = failing_workload(KILLED, memory("1Gi"))
    neighbour = pod("other", {"memory": "3Gi"}, on="a", namespace="team")
    assert list_suggestions(unpend, dump(ready_node(), neighbour, *objects)) == []


def test_the_check_gives_the_spare_memory_and_a_crashing_pod_is_not_called_running(unpend, dump):
    app = {"resources": {"requests": {"cpu": "1500m", "memory": "256Mi"}, "limits": {"memory": "256Mi"}}}
    (suggestion,) = list_suggestions(unpend, dump(ready_node(), *failing_workload(KILLED, app, kind="StatefulSet")))
    assert "3584Mi memory to spare on a" in suggestion["checked"]
    assert suggestion["sideEffects"] == [
        "If the program leaks memory, it is only killed later.",
        "It deletes web-0, to be made again with the change.",
    ]


@pytest.mark.parametrize("status", [backing_off(KILLED), status_of(waiting("ContainerCreating"))])
def test_a_limit_in_thousandths_of_a_byte_gets_a_fix(unpend, dump, status):
    objects = failing_workload(None, memory("512m", "512m"), status=status)
    objects[-1]["status"]["phase"] = "Running" if status["restartCount"] else "Pending"
    (entry,) = unpend("fix", "-A", "--from", dump(ready_node(), *objects), "-o", "json").report["pods"]
    (fix,) = entry["fixes"]
    assert patch_pod_spec(objects, fix)["containers"][0]["resources"] == memory("512Mi", "512Mi")["resources"]
    assert entry["suggestions"] == []


@pytest.mark.parametrize(
    ("message", "title"),
    [
        (
            "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ",
            "Raise the ephemeral storage request and limit from 1Gi to 2Gi",
        ),
        (
            'Usage of EmptyDir volume "cache" exceeds the limit "200Mi". ',
            "Raise the sizeLimit of volume cache from 200Mi to 400Mi",
        ),
    ],
)
def test_a_job_that_is_evicted_at_a_disk_limit_gets_twice_as_much(unpend, dump, message, title):
    disk = {"ephemeral-storage": "1Gi"}
    volumes = [
        {"name": "other", "emptyDir": {"sizeLimit": "1Mi"}},
        {"name": "cache", "emptyDir": {"sizeLimit": "200Mi"}},
    ]
    app = {"resources": {"requests": disk, "limits": disk}}
    job, evicted = failing_workload(None, app, kind="Job", status=status_of(ended(137)), volumes=volumes)
    evicted["status"] |= {"phase": "Failed", "reason": "Evicted", "message": message}
    job["status"] = {"conditions": [{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]}
    job["metadata"]["creationTimestamp"] = ago(600)
    machine = ready_node()
    machine["status"]["allocatable"]["ephemeral-storage"] = "80Gi"
    (entry,) = unpend("fix", "-A", "--from", dump(machine, job, evicted), "-o", "json").report["pods"]
    (suggestion,) = entry["suggestions"]
    assert (suggestion["title"], suggestion["risk"]) == (title, "medium")
    assert "so read the logs first" in suggestion["sideEffects"][-1]
    # Neither the advice on exit code 137, nor another way to run the Job again.
    (advice,) = entry["advice"]
    assert "kubectl logs" in advice


def test_a_malformed_template_gets_no_suggestion(unpend, dump):
    objects = failing_workload(KILLED, memory("1Gi"), template_app=memory("a lot"))
    assert list_suggestions(unpend, dump(ready_node(), *objects)) == []


def test_fix_says_why_there_is_no_suggestion_without_nodes(unpend, dump):
    (entry,) = unpend("fix", "--from", dump(*failing_workload(KILLED, memory("1Gi"))), "-o", "json").report["pods"]
    assert entry["suggestions"] == []
    assert entry["advice"][-1].startswith("No fix was looked for, because")
