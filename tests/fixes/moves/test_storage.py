"""Repairing claims that are missing or have no volume."""

import pytest

from tests.fixes.helpers import list_actions
from tests.support.builders import (
    ZONE,
    claim,
    claim_volumes,
    expression,
    node,
    node_affinity,
    pod,
    storage_class,
    volume,
    workload,
)


def test_an_unbound_claim_is_repaired(entry):
    fixes = entry(node("a"), storage_class(), claim(storageClassName="dsk"), pod(volumes=claim_volumes("data")))[
        "fixes"
    ]
    assert [list_actions(fix) for fix in fixes] == [
        [("recreate", "PersistentVolumeClaim", "data")],
        [("create", "StorageClass", "dsk")],
    ]


def test_a_volume_that_may_be_made_in_the_wrong_zone_is_no_fix(titles):
    objects = [
        node("a", {ZONE: "a"}),
        node("b", {ZONE: "b"}),
        claim(),
        pod(volumes=claim_volumes("data"), nodeSelector={ZONE: "a"}),
    ]
    assert titles(*objects, storage_class()) == [
        "Mark StorageClass disk as the default",
        "Give claim data the class disk",
    ]
    assert not any(
        title.endswith(("default", "class disk")) for title in titles(*objects, storage_class(mode="Immediate"))
    )


def test_a_class_for_the_pods_own_zone_is_offered(entry):
    only_zone_a = storage_class(allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": ["a"]}]}])
    nodes = node("a", {ZONE: "a"}), node("b", {ZONE: "b"})
    stuck = pod(volumes=claim_volumes("data"), nodeSelector={ZONE: "a"})
    best = entry(*nodes, only_zone_a, claim(storageClassName="gone"), stuck)["fixes"][0]
    assert best["title"] == "Recreate claim data with class disk"


@pytest.mark.parametrize(("written", "verb"), [("dsik", "Recreate"), ("disk2", "Create")])
def test_a_misspelt_class_is_corrected_before_a_class_of_that_name_is_made(titles, written, verb):
    template = {"metadata": {"name": "data"}, "spec": claim(storageClassName=written)["spec"]}
    stateful_set, replica = workload("StatefulSet", volumeClaimTemplates=[template])
    replica["spec"] |= {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data-p-0"}}]}
    objects = node("a"), storage_class(), claim("data-p-0", storageClassName=written), stateful_set, replica
    assert titles(*objects)[0].startswith(verb)


@pytest.mark.parametrize(
    ("mounted", "offered"), [("upload-1", ["Mount claim uploads-1 in place of upload-1"]), ("uploads-2", [])]
)
def test_a_misspelt_claim_is_corrected_but_not_to_another_replicas(titles, mounted, offered):
    assert titles(node("a"), claim("uploads-1", volume="pv"), volume(), pod(volumes=claim_volumes(mounted))) == offered


@pytest.mark.parametrize(
    ("settings", "is_copied"),
    [
        ({"parameters": {"type": "gp3", "csi.storage.k8s.io/provisioner-secret-name": "ceph"}}, True),
        ({"parameters": {"password": "hunter2"}}, False),
        ({"mountOptions": ["vers=3.0", "password=hunter2"]}, False),
    ],
)
def test_a_class_that_holds_a_password_is_not_copied(entry, settings, is_copied):
    objects = node("a"), storage_class(**settings), claim(storageClassName="dsk"), pod(volumes=claim_volumes("data"))
    fixes = entry(*objects)["fixes"]
    assert ([("create", "StorageClass", "dsk")] in map(list_actions, fixes)) == is_copied
    assert "hunter2" not in str(fixes)


@pytest.mark.parametrize(
    ("provisioner", "is_offered"),
    [("ebs.csi.aws.com", False), ("disk.example", False), ("nfs.csi.k8s.io", True), ("example.com/nfs", True)],
)
def test_replicas_share_a_new_volume_only_if_it_is_known_to_need_no_attaching(unpend, dump, provisioner, is_offered):
    replicas = workload("Deployment", replicas=2, pod_spec={"volumes": claim_volumes("data")})
    storage = storage_class(mode="Immediate", provisioner=provisioner), claim(storageClassName="gone")
    ran = unpend("fix", "--from", dump(node("a"), node("b"), *storage, *replicas))
    assert ("Recreate claim data with class disk" in ran.out) == is_offered


DRIVER_ZONE = "topology.disk.example/zone"


def class_for_zone(zone, key=DRIVER_ZONE, mode="Immediate"):
    topologies = [{"matchLabelExpressions": [{"key": key, "values": [zone]}]}]
    return storage_class(f"disk-{zone}", mode, allowedTopologies=topologies)


@pytest.mark.parametrize("keys", [[DRIVER_ZONE], [DRIVER_ZONE, ZONE]])
@pytest.mark.parametrize(("zone", "is_offered"), [("a", False), ("b", True), ("empty", False)])
def test_a_new_volume_is_tied_to_its_zone_by_the_drivers_own_key(titles, keys, zone, is_offered):
    nodes = [node(name, dict.fromkeys(keys, name)) for name in "ab"]
    stuck = pod(volumes=claim_volumes("data"), nodeSelector={DRIVER_ZONE: "b"})
    offered = titles(*nodes, class_for_zone(zone), claim(storageClassName="gone"), stuck)
    assert (f"Recreate claim data with class disk-{zone}" in offered) == is_offered


@pytest.mark.parametrize("mode", ["Immediate", "WaitForFirstConsumer"])
@pytest.mark.parametrize(
    "pinning",
    [{"nodeSelector": {ZONE: "c"}}, {"affinity": node_affinity({"matchExpressions": [expression(ZONE, "In", "c")]})}],
)
def test_of_many_classes_the_one_for_the_pods_zone_comes_first(titles, mode, pinning):
    nodes = [node(zone, {ZONE: zone}) for zone in "abc"]
    classes = [class_for_zone(zone, ZONE, mode) for zone in "abc"]
    offered = titles(*nodes, *classes, claim(storageClassName="gone"), pod(volumes=claim_volumes("data"), **pinning))
    assert offered[0] == "Recreate claim data with class disk-c"
