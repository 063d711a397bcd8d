"""Pods that have a node, or have been given one, and do not start."""

import pytest

from tests.support.builders import (
    at,
    attachment,
    claim,
    clock,
    container,
    event,
    mounting,
    node,
    owned_by,
    pod,
    storage_class,
    taint,
    thing,
    told,
    volume,
)

IMAGE = "example.invalid/app:1"
DISK = [claim(volume="pv"), volume()]


def bound(reason="ContainerCreating", message="", phase="Pending", **more):
    statuses = [{"name": "app", "state": {"waiting": {"reason": reason, "message": message}}}]
    return pod(on="a", status={"phase": phase, "containerStatuses": statuses}, **more)


@pytest.mark.parametrize(
    ("objects", "clause", "code"),
    [
        pytest.param(
            [
                bound("ImagePullBackOff", f'Back-off pulling image "{IMAGE}"'),
                event("Failed", f'Failed to pull image "{IMAGE}": 401 Unauthorized'),
            ],
            f"its image {IMAGE} cannot be pulled: 401 Unauthorized",
            "other",
            id="the cause of a back-off comes from an event",
        ),
        pytest.param(
            [bound("ErrImagePull", "manifest unknown", phase="Running")],
            f"its image {IMAGE} cannot be pulled: manifest unknown",
            "other",
            id="a running pod with a new image",
        ),
        pytest.param(
            [bound("CreateContainerConfigError", 'secret "db" not found')],
            "it needs Secret db, which does not exist in namespace shop",
            "other",
            id="a Secret for the environment",
        ),
        pytest.param(
            [bound("CreateContainerConfigError", "couldn't find key url in ConfigMap shop/db")],
            "it needs the key url, which ConfigMap shop/db does not have",
            "other",
            id="a missing key",
        ),
        pytest.param(
            [
                bound(),
                event("FailedMount", 'MountVolume.SetUp failed for volume "v" : configmap "cfg" not found'),
                event("FailedMount", "Unable to attach or mount volumes: timed out", minute=1),
            ],
            "it needs ConfigMap cfg, which does not exist in namespace shop",
            "other",
            id="a later time-out does not hide the cause",
        ),
        pytest.param(
            [bound(), event("FailedCreatePodSandBox", "Failed to create pod sandbox: no IP addresses left")],
            "its sandbox cannot be created: no IP addresses left",
            "other",
            id="the sandbox",
        ),
        pytest.param(
            [
                bound(volumes=mounting("data")),
                *DISK,
                pod("old", on="b", volumes=mounting("data")),
                event("FailedAttachVolume", 'Multi-Attach error for volume "pv" Volume is already used by pod(s) old'),
            ],
            "volume pv of its claim data is still attached to node b, where shop/old uses it",
            "volume-attach",
            id="a volume that another pod has",
        ),
        pytest.param(
            [bound(volumes=mounting("data")), *DISK, attachment("pv", "b"), clock(5)],
            "volume pv of its claim data is still attached to node b",
            "volume-attach",
            id="the same after the event has expired",
        ),
        pytest.param(
            [bound(volumes=mounting("data")), *DISK, attachment("pv", "a", attached=False), clock(5)],
            "disk.example has not attached volume pv of its claim data: it has not answered",
            "volume-attach",
            id="a driver that does not attach",
        ),
        pytest.param(
            [
                bound(),
                event("FailedMount", 'MountVolume.SetUp failed for volume "v" : secret "s" not found'),
                event("Pulling", f'Pulling image "{IMAGE}"', minute=3, warning=False),
            ],
            f'the node is still at work: Pulling image "{IMAGE}"',
            "other",
            id="a failure that has passed is not blamed",
        ),
        pytest.param(
            [
                pod(on="a", status={"phase": "Pending"}),
                node("a", taints=[taint("node.kubernetes.io/unreachable")]),
                clock(5),
            ],
            "that node is unreachable",
            "other",
            id="a node that is down",
        ),
    ],
)
def test_what_keeps_a_pod_from_starting(ask, objects, clause, code):
    entry = ask(node("a"), node("b"), *objects)
    assert (entry["verdict"], entry["summary"]) == ("starting", f"It is on a, but {clause}.")
    assert [blocker["code"] for blocker in entry["blockers"]] == [code]


def test_a_pod_with_a_node_and_no_failure_is_listed_after_two_minutes(ask):
    assert ask(node("a"), bound(), clock(1)) is None
    assert ask(node("a"), bound(), clock(2))["verdict"] == "starting"


def test_an_event_of_an_earlier_pod_with_the_name_is_not_used(ask):
    failure = event("FailedCreatePodSandBox", "Failed to create pod sandbox: no")
    assert ask(node("a"), bound(meta={"uid": "new"}), failure) is None


def test_a_failing_init_container_is_named_with_the_command_for_its_log(ask):
    crashing = [{"name": "migrate", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]
    status = {"phase": "Pending", "initContainerStatuses": crashing}
    entry = ask(
        node("a"), pod(on="a", status=status, initContainers=[container("migrate")]), flags=["--context", "my prod"]
    )
    assert entry["advice"] == ["Read its log: kubectl logs p -c migrate --context 'my prod' -n shop"]


CHOSEN = claim(storageClassName="disk", annotations={"volume.kubernetes.io/selected-node": "a"})
WAITING = [node("a"), storage_class(), CHOSEN, pod(volumes=mounting("data"))]


def test_a_volume_that_is_not_being_provisioned_names_the_driver(ask):
    assert ask(*WAITING, clock(1))["verdict"] == "fits"
    entry = ask(*WAITING, thing("CSINode", "a"), clock(5))
    assert (entry["verdict"], entry["blockers"][0]["code"]) == ("starting", "volume-provisioning")
    assert entry["summary"] == (
        "The scheduler has chosen a, but its claim data is still waiting for disk.example to create its volume, "
        "and no node has that driver registered."
    )


def test_a_provisioning_failure_is_reported_at_once(ask):
    text = 'failed to provision volume with StorageClass "disk": quota exceeded'
    entry = ask(*WAITING, event("ProvisioningFailed", text, ("PersistentVolumeClaim", "data")))
    assert entry["verdict"] == "starting"
    assert entry["summary"].endswith("disk.example failed to create one: quota exceeded.")


@pytest.mark.parametrize(
    ("unbound", "clause"),
    [
        (claim(storageClassName="fast"), "claim data asks for StorageClass fast, which does not exist (there is disk)"),
        (claim(storageClassName="disk"), "claim data is still waiting for disk.example to create its volume"),
        (claim(volumeName="gone"), "claim data asks for volume gone, which does not exist"),
        (
            claim(),
            (
                "claim data (1Gi, ReadWriteOnce) has no StorageClass, no class is the default (there is disk), "
                "and no PersistentVolume is bound to it"
            ),
        ),
    ],
)
def test_why_a_claim_is_unbound(ask, unbound, clause):
    entry = ask(node("a"), storage_class(mode="Immediate"), volume(), unbound, pod(volumes=mounting("data")))
    assert entry["blockers"] == [{"code": "volume-unbound-immediate", "detail": clause}]


def turned_away(**more):
    message = "Pod was rejected: Node didn't have enough resource: cpu, requested: 500, used: 1800, capacity: 2000"
    return pod(on="a", status={"phase": "Failed", "reason": "OutOfcpu", "message": message}, **more)


def test_a_pod_that_the_kubelet_turned_away(ask):
    entry = ask(node("a"), turned_away())
    assert (entry["verdict"], entry["blockers"][0]["code"]) == ("refused", "insufficient:cpu")
    assert entry["summary"].endswith("it asks for 500m, and the node had 200m CPU free.")


@pytest.mark.parametrize(
    ("kind", "other_on", "listed"), [("Job", "b", False), ("DaemonSet", "b", True), ("DaemonSet", "a", False)]
)
def test_a_failed_pod_is_not_listed_once_it_is_replaced(ask, kind, other_on, listed):
    owner = owned_by(kind, "w")
    other = pod("q", on=other_on, meta={**owner, "creationTimestamp": at(1)})
    assert bool(ask(node("a"), node("b"), turned_away(meta=owner), other)) is listed


@pytest.mark.parametrize("done", [{"status": {"phase": "Succeeded"}}, {"meta": {"deletionTimestamp": at(1)}}])
def test_finished_and_terminating_pods_are_not_listed(ask, done):
    assert ask(node("a"), pod(requests={"cpu": "9"}, **done), clock(9)) is None


NO_SECRET = event("FailedMount", 'MountVolume.SetUp failed for volume "v" : secret "tls" not found')


@pytest.mark.parametrize(
    ("objects", "clause"),
    [
        pytest.param(
            [bound(), NO_SECRET, event("FailedCreatePodSandBox", "Failed to create pod sandbox: no IPs", minute=9)],
            "its sandbox cannot be created: no IPs",
            id="a later sandbox failure shows that the mounts are done",
        ),
        pytest.param(
            [
                bound(volumes=mounting("data")),
                *DISK,
                attachment("pv", "a"),
                event("FailedAttachVolume", 'Multi-Attach error for volume "pv" Volume is already attached'),
                clock(9),
            ],
            "its containers have not started, and no event says why",
            id="the volume has come over since",
        ),
        pytest.param(
            [
                bound(),
                event("FailedMount", 'MountVolume.SetUp failed for volume "v" : rpc error: secrets "x" not found'),
            ],
            'its volume v cannot be mounted: rpc error: secrets "x" not found',
            id="a driver's Secret is not the pod's",
        ),
        pytest.param(
            [bound(volumes=mounting("data")), storage_class(), claim(storageClassName="disk"), clock(9)],
            "its claim data waits for the scheduler to choose a node, which nodeName bypasses",
            id="nodeName with a delayed claim",
        ),
    ],
)
def test_only_the_present_cause_is_named(ask, objects, clause):
    assert [blocker["detail"] for blocker in ask(node("a"), *objects)["blockers"]] == [clause]


def test_a_node_that_is_down_comes_before_old_events(ask):
    entry = ask(node("a", taints=[taint("node.kubernetes.io/unreachable")]), bound(), NO_SECRET)
    assert entry["summary"] == "It is on a, but that node is unreachable."


def test_the_schedulers_wait_for_a_volume_is_no_disagreement(ask):
    said = told('running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded')
    entry = ask(*WAITING, pod(volumes=mounting("data"), status=said), clock(20))
    assert entry["verdict"] == "starting"
    assert not any("disagrees" in advice for advice in entry["advice"])
