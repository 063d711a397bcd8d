"""Workloads that real controllers leave stalled, and the printed commands that get them going again."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from conformance.builders.nodes import make_node
from conformance.builders.workloads import make_container, make_workload
from conformance.control_plane import plane as plane_module
from conformance.control_plane.plane import CONTROLLERS, UNTHROTTLED, ControlPlane
from conformance.control_plane.processes import wait_for
from conformance.objects import make, name_of
from conformance.shell import UNPEND, Shell

# No scheduler runs here, and no kubelet: each test writes the statuses that it needs.
POD_SPEC = {"nodeName": "worker", "containers": [make_container("app")], "terminationGracePeriodSeconds": 0}


@pytest.fixture(scope="module")
def plane():
    with pytest.MonkeyPatch.context() as patch:
        disabled = [name for name in plane_module.DISABLED_ADMISSION if name != "ServiceAccount"]
        patch.setattr(plane_module, "DISABLED_ADMISSION", disabled)
        with ControlPlane() as running:
            running.start_controller_manager((*CONTROLLERS, "serviceaccount"), *UNTHROTTLED)
            running.api.create(make_node("worker"))
            yield running


@pytest.fixture
def namespace(plane, request):
    name = request.node.name.replace("_", "-")[:40].strip("-")
    plane.api.create(make("Namespace", name))
    wait_for("the default ServiceAccount", lambda: plane.api.items("v1", "ServiceAccount", name))
    return name


@pytest.fixture
def shell(plane, namespace, tmp_path):
    user_shell = Shell(tmp_path)
    user_shell.log_in(plane, namespace=namespace)
    return user_shell


def ask(shell, *arguments):
    """The only entry of a report that has to exit with 1."""
    [entry] = json.loads(shell.check_output(*UNPEND, *arguments, "-o", "json", code=1))["pods"]
    return entry


def find_command(entry, opening):
    return next(advice[advice.index(opening) :] for advice in entry["advice"] if opening in advice)


def wait_for_pod(plane, namespace, *, besides=None):
    def find_pod():
        uid = besides["metadata"]["uid"] if besides else None
        return next((pod for pod in plane.api.items("v1", "Pod", namespace) if pod["metadata"]["uid"] != uid), None)

    return {"apiVersion": "v1", "kind": "Pod"} | wait_for("a pod", find_pod)


def wait_for_condition(plane, workload, reason):
    def has_condition():
        return any(entry.get("reason") == reason for entry in plane.api.get(workload)["status"].get("conditions", []))

    wait_for(reason, has_condition)


def set_container_state(plane, pod, phase, state):
    status = {"name": "app", "image": "app", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    plane.api.patch(pod, {"status": {"phase": phase, "containerStatuses": [status]}}, "status")


def test_a_finalizer_is_removed_from_that_pod_only(plane, namespace, shell):
    stateful_set = make_workload("StatefulSet", "db", namespace, POD_SPEC)
    stateful_set["spec"]["template"]["metadata"]["finalizers"] = ["example.com/backup"]
    plane.api.create(stateful_set)
    first = wait_for_pod(plane, namespace)
    plane.api.delete(first)
    # A node's heartbeat tells a dump's time, which saves waiting for two minutes.
    dump = json.loads(plane.kubectl("get", "nodes,pods,statefulsets", "-n", namespace, "-o", "json"))
    later = datetime.now(UTC) + timedelta(minutes=5)
    dump["items"][0]["status"]["conditions"][0]["lastHeartbeatTime"] = later.isoformat()
    (shell.folder / "dump.json").write_text(json.dumps(dump))

    entry = ask(shell, "--from", "dump.json")
    assert (entry["verdict"], entry["cause"]["code"]) == ("terminating", "finalizer")
    command = find_command(entry, "kubectl patch")
    shell.check_output("sh", "-c", command)
    second = wait_for_pod(plane, namespace, besides=first)
    assert shell.run("sh", "-c", command).returncode != 0
    assert plane.api.get(second)["metadata"]["finalizers"] == ["example.com/backup"]


def test_a_kept_pod_comes_back_from_the_new_template(plane, namespace, shell):
    stateful_set = make_workload("StatefulSet", "db", namespace, POD_SPEC, replicas=2)
    plane.api.create(stateful_set)
    broken = wait_for_pod(plane, namespace)
    set_container_state(plane, broken, "Pending", {"waiting": {"reason": "ImagePullBackOff"}})
    plane.kubectl("set", "image", "statefulset/db", "app=example.com/app:2.0", "-n", namespace)
    wait_for("the new revision", lambda: plane.api.get(stateful_set)["status"].get("observedGeneration") == 2)

    entry = ask(shell)
    assert entry["summary"].startswith("Pod db-0 is from an older revision")
    assert "1 later pod" in entry["summary"]
    shell.run_fix_commands(entry["fixes"][0])
    assert wait_for_pod(plane, namespace, besides=broken)["spec"]["containers"][0]["image"] == "example.com/app:2.0"


def test_a_missing_service_account_is_created(plane, namespace, shell):
    deployment = make_workload("Deployment", "web", namespace, POD_SPEC | {"serviceAccountName": "robot"})
    plane.api.create(deployment)
    wait_for_condition(plane, deployment, "FailedCreate")

    entry = ask(shell)
    assert entry["cause"]["code"] == "service-account-missing"
    shell.check_output("sh", "-c", find_command(entry, "kubectl create"))
    assert wait_for_pod(plane, namespace)["spec"]["serviceAccountName"] == "robot"


def test_a_quota_on_replica_sets_stops_a_rollout(plane, namespace, shell):
    deployment = make_workload("Deployment", "web", namespace, POD_SPEC)
    plane.api.create(deployment)
    wait_for_pod(plane, namespace)
    quota = make("ResourceQuota", "objects", namespace, spec={"hard": {"count/replicasets.apps": "1"}})
    plane.api.create(quota)
    wait_for("the quota's usage", lambda: plane.api.get(quota)["status"].get("used"))
    plane.kubectl("set", "image", "deployment/web", "app=example.com/app:2.0", "-n", namespace)
    wait_for_condition(plane, deployment, "ReplicaSetCreateError")

    entry = ask(shell)
    assert (entry["verdict"], "count/replicasets.apps (1 of 1" in entry["summary"]) == ("not-created", True)


def test_a_failed_run_of_a_cron_job_is_started_again(plane, namespace, shell):
    job_spec = {"backoffLimit": 0, "template": {"spec": POD_SPEC | {"restartPolicy": "Never"}}}
    spec = {"schedule": "0 3 * * *", "jobTemplate": {"spec": job_spec}}
    plane.api.create(make("CronJob", "nightly", namespace, spec=spec))
    plane.kubectl("create", "job", "first", "--from=cronjob/nightly", "-n", namespace)
    failed = wait_for_pod(plane, namespace)
    set_container_state(plane, failed, "Failed", {"terminated": {"exitCode": 4, "reason": "Error"}})
    wait_for_condition(plane, make("Job", "first", namespace), "BackoffLimitExceeded")

    entry = ask(shell)
    assert (entry["name"], entry["verdict"], "exit code 4" in entry["summary"]) == ("first", "failed", True)
    shell.check_output("sh", "-c", find_command(entry, "kubectl create job"))
    assert name_of(wait_for_pod(plane, namespace, besides=failed)).startswith("first-retry-")


def test_a_paused_deployment_is_resumed(plane, namespace, shell):
    deployment = make_workload("Deployment", "web", namespace, POD_SPEC, paused=True)
    plane.api.create(deployment)
    wait_for_condition(plane, deployment, "DeploymentPaused")

    entry = ask(shell)
    assert entry["cause"]["code"] == "deployment-paused"
    shell.check_output("sh", "-c", find_command(entry, "kubectl rollout resume"))
    assert wait_for_pod(plane, namespace)
