"""Real quotas and LimitRanges refuse a workload, and the first printed fix gets its pods placed."""

import json

import pytest

from conformance.builders.nodes import make_node
from conformance.builders.workloads import make_container, make_job_of, make_storage_class, make_workload
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import CONTROLLERS, UNTHROTTLED, ControlPlane
from conformance.control_plane.processes import wait_for
from conformance.objects import is_terminating, make, name_of
from conformance.shell import UNPEND, Shell

MISSPELT = {"nodeSelector": {"tier": "Web"}}


class Namespace:
    """A namespace of its own for one test, and a user who works in it."""

    def __init__(self, plane, name, home):
        self.api = plane.api
        self.name = name
        self.api.create(make("Namespace", name))
        self.shell = Shell(home)
        self.shell.log_in(plane, namespace=name)

    def add_quota(self, hard):
        quota = self.api.create(make("ResourceQuota", "team", self.name, spec={"hard": hard}))
        wait_for("the quota's usage", lambda: self.api.get(quota)["status"].get("used", {}).keys() == hard.keys())
        return quota

    def add_workload(self, kind, pod_spec=None, **spec):
        pod_spec = {"containers": [make_container("app")], **(pod_spec or {})}
        return self.api.create(make_workload(kind, "web", self.name, pod_spec, **spec))

    def add_pile(self, count):
        pod_spec = {"containers": [make_container("app")], "restartPolicy": "Never", **MISSPELT}
        spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": {"spec": pod_spec}}}}
        cron_job = self.api.create(make("CronJob", "send", self.name, spec=spec))
        for number in range(count):
            self.api.create(make_job_of(cron_job, number))
        self.wait_for_pods(waiting=count)
        return cron_job

    def set_image(self, workload, tag):
        self.shell.check_output("kubectl", "set", "image", f"{workload['kind']}/web", f"app=example.com/app:{tag}")

    def list_pods(self):
        return [pod for pod in self.api.items("v1", "Pod", self.name) if not is_terminating(pod)]

    def wait_for_pods(self, *, placed=0, waiting=0, tag="1.0"):
        def are_as_wanted():
            specs = [pod["spec"] for pod in self.list_pods()]
            states = sorted("nodeName" in spec for spec in specs)
            has_tag = all(spec["containers"][0]["image"].endswith(tag) for spec in specs)
            return has_tag and states == [False] * waiting + [True] * placed

        wait_for(f"{placed} placed and {waiting} waiting pods", are_as_wanted)

    def wait_for_refusal(self, words):
        wait_for(words, lambda: any(words in event["message"] for event in self.api.items("v1", "Event", self.name)))

    def wait_for_refused_revision(self, deployment):
        wait_for("the refusal", lambda: "ReplicaSetCreateError" in json.dumps(self.api.get(deployment)["status"]))

    def ask(self, *arguments):
        report = self.shell.check_output(*UNPEND, "fix", *arguments, "-o", "json", code=1)
        return json.loads(report)["pods"][0]

    def run_fix(self, words, *arguments, position=0):
        fix = self.ask(*arguments)["fixes"][position]
        assert words in fix["title"]
        self.shell.run_fix_commands(fix)

    def run_advice(self, entry):
        [advice] = entry["advice"]
        self.shell.check_output("sh", "-c", advice[advice.index("kubectl") :])


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(scheduler=True, apiserver_flags=["--watch-cache=false"]) as running, Kubelet(running):
        running.start_controller_manager(CONTROLLERS, *UNTHROTTLED)
        running.api.create(make_node("worker", "16", labels={"tier": "web"}))
        running.api.create(make_storage_class("disk"))
        yield running


@pytest.fixture
def namespace(plane, request, tmp_path):
    return Namespace(plane, request.node.name.replace("_", "-")[:40].strip("-"), tmp_path)


def test_a_new_template_gets_room_for_its_replica_set(namespace):
    namespace.add_quota({"count/replicasets.apps": "1"})
    namespace.add_workload("Deployment", MISSPELT)
    namespace.wait_for_pods(waiting=1)
    namespace.run_fix("count/replicasets.apps from 1 to 2")
    namespace.wait_for_pods(placed=1)


def test_a_refused_rollout_starts_after_a_raise_or_a_deletion(namespace):
    namespace.add_quota({"count/replicasets.apps": "1"})
    deployment = namespace.add_workload("Deployment")
    namespace.wait_for_pods(placed=1)
    for tag, position, words in (("2.0", 0, "from 1 to 2"), ("3.0", 1, "Delete the unused ReplicaSet")):
        namespace.set_image(deployment, tag)
        namespace.wait_for_refused_revision(deployment)
        namespace.run_fix(words, position=position)
        namespace.wait_for_pods(placed=1, tag=tag)


def test_a_stateful_set_gets_room_for_its_revision(namespace):
    namespace.add_quota({"count/controllerrevisions.apps": "1"})
    stateful_set = namespace.add_workload("StatefulSet", MISSPELT)
    namespace.wait_for_pods(waiting=1)
    namespace.run_fix("count/controllerrevisions.apps from 1 to 2")
    namespace.wait_for_pods(placed=1)

    namespace.set_image(stateful_set, "2.0")
    namespace.run_advice(namespace.ask())
    namespace.wait_for_pods(placed=1, tag="2.0")


def test_claims_get_room_by_count_and_by_class(namespace):
    namespace.add_quota({"persistentvolumeclaims": "1", "disk.storageclass.storage.k8s.io/requests.storage": "2Gi"})
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "disk",
        "resources": {"requests": {"storage": "1Gi"}},
    }
    templates = [{"metadata": {"name": "data"}, "spec": claim}]
    namespace.add_workload("StatefulSet", replicas=3, volumeClaimTemplates=templates)
    namespace.wait_for_refusal("exceeded quota")
    namespace.run_fix("requests.storage from 2Gi to 3Gi and persistentvolumeclaims from 1 to 3")
    namespace.wait_for_pods(placed=3)


def test_demanded_limits_are_set_within_a_limit_range(namespace):
    namespace.add_quota({"limits.cpu": "1", "limits.memory": "1Gi"})
    limits = [{"type": "Container", "maxLimitRequestRatio": {"cpu": "1500m"}}]
    namespace.api.create(make("LimitRange", "bounds", namespace.name, spec={"limits": limits}))
    namespace.add_workload(
        "Deployment", {"initContainers": [{"name": "init", "image": "example.com/init"}]}, replicas=2
    )
    namespace.wait_for_refusal("forbidden")
    namespace.run_fix("for containers app and init")
    namespace.wait_for_pods(placed=2)


def test_a_raised_quota_needs_only_the_prompt(namespace):
    quota = namespace.add_quota({"pods": "1"})
    namespace.add_workload("Deployment", replicas=2)
    namespace.wait_for_refusal("exceeded quota")
    namespace.wait_for_pods(placed=1)
    # The dump is taken first, since the controller's own retries still come quickly.
    kinds = "nodes,pods,events,deployments,replicasets,resourcequotas"
    dump = json.loads(namespace.shell.check_output("kubectl", "get", kinds, "-o", "json"))
    dump["items"][-1]["spec"] = namespace.api.patch(quota, {"spec": {"hard": {"pods": "2"}}})["spec"]
    (namespace.shell.folder / "dump.json").write_text(json.dumps(dump))

    entry = namespace.ask("--from", "dump.json")
    assert "has room now in pods (1 of 2 is used" in entry["summary"]
    [running] = [item for item in dump["items"] if item["kind"] == "Pod"]
    namespace.run_advice(entry)
    namespace.wait_for_pods(placed=2)
    assert name_of(running) in map(name_of, namespace.list_pods())


def test_of_a_pile_that_fills_its_quotas_only_the_newest_job_runs(namespace):
    namespace.add_quota({"count/jobs.batch": "3", "pods": "3"})
    namespace.add_pile(3)
    namespace.run_fix("Delete 2 older stuck Jobs and correct", "job/send-29500000")
    namespace.wait_for_pods(placed=1)
    assert list(map(name_of, namespace.api.items("batch/v1", "Job", namespace.name))) == ["send-29500002"]


def test_the_pile_of_a_mended_cron_job_is_cleared(namespace):
    cron_job = namespace.add_pile(2)
    template = {"spec": {"template": {"spec": {"nodeSelector": {"tier": "web"}}}}}
    namespace.api.patch(cron_job, {"spec": {"jobTemplate": template}})
    namespace.run_fix("Delete the 2 stuck Jobs", "cronjob/send")
    namespace.wait_for_pods()
