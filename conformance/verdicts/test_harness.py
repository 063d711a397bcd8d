"""The comparison is only worth something if its own parts can tell right from wrong."""

import pytest

from conformance.control_plane.programs import NEWEST, RELEASES
from conformance.objects import PLACEHOLDER, SELECTED_NODE, is_waiting, key_of, make, name_of, of_kind
from conformance.verdicts.case import Case
from conformance.verdicts.comparison import compare
from conformance.verdicts.generator.cluster import generate
from conformance.verdicts.real_scheduler import start_judge
from conformance.verdicts.shrink import shrink
from conformance.verdicts.verdict import Verdict

FITS = Verdict("fits", feasible=["a"])


def node(name, cpu):
    return make("Node", name, status={"allocatable": {"cpu": cpu, "pods": "10"}})


def pod(name, cpu="1", status=None, **spec):
    containers = [{"name": "app", "image": "app", "resources": {"requests": {"cpu": cpu}}}]
    return make("Pod", name, "default", spec={"containers": containers, **spec}, status=status or {})


@pytest.mark.parametrize("release", RELEASES)
def test_each_pod_is_judged_alone_while_nominations_last(release):
    objects = [
        node("a", "2"),
        node("b", "1"),
        pod("resident", nodeName="b"),
        # These two fit nowhere, so an attempt to schedule either would end its nomination.
        pod("first-nominee", "3", {"nominatedNodeName": "a"}, priority=20),
        pod("second-nominee", "3", {"nominatedNodeName": "a"}, priority=20),
        pod("small-nominee", "1", {"nominatedNodeName": "b"}, priority=5),
        pod("below-nominees", priority=10),
        pod("above-nominees", "2", priority=30),
        pod("its-twin", "2", priority=30),
    ]
    with start_judge(release) as judge:
        judge.hear(Case("earlier", release, [node("stale", "64"), pod("stale")]))
        _, verdicts = judge.hear(Case("nominations", release, objects))

    assert verdicts["default/above-nominees"] == verdicts["default/its-twin"] == FITS
    preempts = Verdict("preempts", [], "0/2 nodes are available: 2 Insufficient cpu.", {"b": ["default/resident"]})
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
    assert compare(pod("p"), [], FITS, answer).differences


def test_starting_counts_as_fits_once_a_claim_has_chosen_its_node():
    claim = make("PersistentVolumeClaim", "data", "default")
    claim["metadata"]["annotations"] = {SELECTED_NODE: "a"}
    user = pod("p", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}])
    assert not compare(user, [claim], FITS, Verdict("starting", feasible=["a"])).differences
    assert compare(user, [claim], FITS, Verdict("starting", feasible=["b"])).differences


def test_unknown_is_excused_only_where_devices_must_be_allocated():
    requests = [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]
    claim = make("ResourceClaim", "gpu", "default", spec={"devices": {"requests": requests}})
    device_class, devices = make("DeviceClass", "gpu"), make("ResourceSlice", "gpus")
    user = pod("p", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])

    def excused(*dump):
        return compare(user, list(dump), FITS, Verdict("unknown")).excused

    assert excused(claim, device_class, devices)
    assert not excused(claim, device_class)
    assert not excused(claim, devices)
    assert not excused(claim | {"status": {"allocation": {"devices": {}}}}, device_class, devices)


def test_shrinking_keeps_only_what_matters():
    case = generate(NEWEST, "a", 1)
    subject = key_of(next(item for item in case.objects if is_waiting(item) and item["spec"].get("tolerations")))

    def has_toleration_and_taint(smaller):
        pods, nodes = of_kind("Pod", smaller.objects), of_kind("Node", smaller.objects)
        tolerant = any(key_of(item) == subject and item["spec"].get("tolerations") for item in pods)
        return tolerant and any(item["spec"].get("taints") for item in nodes)

    small = shrink(case, subject, has_toleration_and_taint, seconds=60)

    assert has_toleration_and_taint(small)
    left = [item for item in small.objects if name_of(item) != PLACEHOLDER]
    assert [item["kind"] for item in left] == ["Namespace", "Node", "Pod"]
    assert left[2]["spec"].keys() == {"containers", "tolerations"}
    assert len(left[1]["spec"]["taints"]) == len(left[2]["spec"]["tolerations"]) == 1
    placeholders = {item["kind"] for item in small.objects if name_of(item) == PLACEHOLDER}
    assert placeholders == {"PersistentVolumeClaim", "PersistentVolume", "StorageClass", "ResourceClaim", "DeviceClass"}
