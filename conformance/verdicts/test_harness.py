"""The comparison is only worth something if its own parts can tell right from wrong."""

import pytest

from conformance.control_plane.programs import NEWEST, RELEASES
from conformance.objects import PLACEHOLDER, SELECTED_NODE, is_waiting, key_of, make, name_of, of_kind
from conformance.verdicts.case import Case
from conformance.verdicts.comparison import compare
from conformance.verdicts.generator.cluster import generate
from conformance.verdicts.real_scheduler import start_real_scheduler
from conformance.verdicts.shrink import shrink
from conformance.verdicts.verdict import Verdict

FITS = Verdict("fits", feasible=["a"])


def make_node(name, cpu):
    return make("Node", name, status={"allocatable": {"cpu": cpu, "pods": "10"}})


def make_pod(name, cpu="1", status=None, **spec):
    containers = [{"name": "app", "image": "app", "resources": {"requests": {"cpu": cpu}}}]
    return make("Pod", name, "default", spec={"containers": containers, **spec}, status=status or {})


@pytest.mark.parametrize("release", RELEASES)
def test_each_pod_is_tried_alone_while_nominations_last(release):
    objects = [
        make_node("a", "2"),
        make_node("b", "1"),
        make_pod("assigned", nodeName="b"),
        # These two fit nowhere, so an attempt to schedule either would end its nomination.
        make_pod("first-nominee", "3", {"nominatedNodeName": "a"}, priority=20),
        make_pod("second-nominee", "3", {"nominatedNodeName": "a"}, priority=20),
        make_pod("small-nominee", "1", {"nominatedNodeName": "b"}, priority=5),
        make_pod("below-nominees", priority=10),
        make_pod("above-nominees", "2", priority=30),
        make_pod("its-twin", "2", priority=30),
    ]
    with start_real_scheduler(release) as scheduler:
        scheduler.schedule(Case("earlier", release, [make_node("stale", "64"), make_pod("stale")]))
        _, verdicts = scheduler.schedule(Case("nominations", release, objects))

    assert verdicts["default/above-nominees"] == verdicts["default/its-twin"] == FITS
    preempts = Verdict("preempts", [], "0/2 nodes are available: 2 Insufficient cpu.", {"b": ["default/assigned"]})
    assert verdicts["default/below-nominees"] == verdicts["default/small-nominee"] == preempts
    assert verdicts["default/first-nominee"].outcome == "unschedulable"


def test_the_seed_determines_the_cluster():
    assert generate(NEWEST, "a", 3) == generate(NEWEST, "a", 3)
    assert generate(NEWEST, "a", 3).objects != generate(NEWEST, "b", 3).objects


@pytest.mark.parametrize(
    "answer",
    [
        Verdict("fits", feasible=["a", "b"]),
        Verdict("fits", feasible=["a"], message="0/1 nodes are available"),
        Verdict("fits", feasible=["a"], victims={"a": ["default/x"]}),
        Verdict("starting", feasible=["a"]),
        Verdict("unknown"),
    ],
)
def test_any_other_answer_is_a_disagreement(answer):
    assert compare(make_pod("p"), [], FITS, answer).differences


def test_starting_counts_as_fits_once_a_claim_has_chosen_its_node():
    claim = make("PersistentVolumeClaim", "data", "default")
    claim["metadata"]["annotations"] = {SELECTED_NODE: "a"}
    pod = make_pod("p", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}])
    assert not compare(pod, [claim], FITS, Verdict("starting", feasible=["a"])).differences
    assert compare(pod, [claim], FITS, Verdict("starting", feasible=["b"])).differences


def test_unknown_is_excused_only_where_devices_must_be_allocated():
    requests = [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]
    claim = make("ResourceClaim", "gpu", "default", spec={"devices": {"requests": requests}})
    device_class = make("DeviceClass", "gpu")
    devices = make("ResourceSlice", "gpus")
    pod = make_pod("p", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])

    def is_excused(*dump):
        return compare(pod, list(dump), FITS, Verdict("unknown")).excused

    assert is_excused(claim, device_class, devices)
    assert not is_excused(claim, device_class)
    assert not is_excused(claim, devices)
    assert not is_excused(claim | {"status": {"allocation": {"devices": {}}}}, device_class, devices)


def test_shrinking_keeps_only_what_matters():
    case = generate(NEWEST, "a", 1)
    subject = key_of(next(pod for pod in filter(is_waiting, case.objects) if pod["spec"].get("tolerations")))

    def has_toleration_and_taint(smaller):
        pods = of_kind("Pod", smaller.objects)
        nodes = of_kind("Node", smaller.objects)
        has_toleration = any(key_of(pod) == subject and pod["spec"].get("tolerations") for pod in pods)
        return has_toleration and any(node["spec"].get("taints") for node in nodes)

    small = shrink(case, subject, has_toleration_and_taint, seconds=60)

    assert has_toleration_and_taint(small)
    remaining = [manifest for manifest in small.objects if name_of(manifest) != PLACEHOLDER]
    assert [manifest["kind"] for manifest in remaining] == ["Namespace", "Node", "Pod"]
    assert remaining[2]["spec"].keys() == {"containers", "tolerations"}
    assert len(remaining[1]["spec"]["taints"]) == len(remaining[2]["spec"]["tolerations"]) == 1
    placeholders = {manifest["kind"] for manifest in small.objects if name_of(manifest) == PLACEHOLDER}
    assert placeholders == {"PersistentVolumeClaim", "PersistentVolume", "StorageClass", "ResourceClaim", "DeviceClass"}
