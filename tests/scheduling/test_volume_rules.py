"""The volume filters, and device claims."""

import pytest

from tests.support.builders import (
    HOST,
    ZONE,
    attachment,
    claim,
    codes,
    expression,
    mounting,
    node,
    owned_by,
    pod,
    storage_class,
    thing,
    volume,
)

ZONES = [node("a", {ZONE: "a"}), node("b", {ZONE: "b"})]
USER = pod(volumes=mounting("data"))
LOCAL = storage_class("local", provisioner="kubernetes.io/no-provisioner")


def test_a_volume_ties_the_pod_to_its_zone(ask):
    entry = ask(
        *ZONES, claim(volume="pv"), volume(needs={ZONE: "b"}), pod(requests={"cpu": "3"}, volumes=mounting("data"))
    )
    assert entry["summary"].startswith(f"The only node that can reach the volume of its claim data ({ZONE}=b), b, has")


def test_a_volume_in_a_zone_without_nodes(ask):
    entry = ask(*ZONES, claim(volume="pv"), volume(needs={ZONE: "c"}), USER)
    assert (
        entry["summary"]
        == f"Its claim data is bound to volume pv, which needs a node with {ZONE}=c, and there is none."
    )


def test_a_beta_zone_label_falls_back_to_the_nodes_new_one(ask):
    labelled = volume(labels={"failure-domain.beta.kubernetes.io/zone": "a__c"})
    assert codes(ask(*ZONES, node("zoneless"), claim(volume="pv"), labelled, USER)) == {"b": ["volume-zone"]}


def test_two_claims_cannot_take_one_volume(ask):
    claims = [claim(name, storageClassName="local") for name in ("one", "two")]
    volumes = [volume(f"pv{i}", {HOST: name}, storageClassName="local") for i, name in enumerate("abb")]
    entry = ask(*ZONES, LOCAL, *claims, *volumes, pod(volumes=mounting("one", "two")))
    assert (entry["feasibleNodes"], codes(entry)) == (["b"], {"a": ["volume-no-pv"]})


def test_tracked_capacity_must_hold_the_claim(ask):
    offers = [
        thing(
            "CSIStorageCapacity",
            zone,
            "kube-system",
            storageClassName="disk",
            nodeTopology={"matchLabels": {ZONE: zone}},
            **size,
        )
        for zone, size in (("a", {"capacity": "9Gi", "maximumVolumeSize": "1Gi"}), ("b", {"capacity": "2Gi"}))
    ]
    driver = thing("CSIDriver", "disk.example", spec={"storageCapacity": True})
    entry = ask(*ZONES, storage_class(), driver, *offers, claim(size="2Gi", storageClassName="disk"), USER)
    assert codes(entry) == {"a": ["volume-capacity"]}


@pytest.mark.parametrize(("version", "verdict"), [("1.31.4", "fits"), ("1.32.3", "unschedulable")])
def test_attachments_count_towards_the_limit_from_1_32(ask, version, verdict):
    limit = thing("CSINode", "a", spec={"drivers": [{"name": "disk.example", "allocatable": {"count": 1}}]})
    objects = [node("a"), limit, claim(volume="pv"), volume(), volume("left"), attachment("left", "a"), USER]
    assert ask(*objects, version=version)["verdict"] == verdict


def test_a_claim_for_one_pod_names_its_holder(ask):
    exclusive = claim(volume="pv", accessModes=["ReadWriteOncePod"])
    entry = ask(*ZONES, exclusive, volume(), pod("holder", on="a", volumes=mounting("data")), USER)
    assert entry["summary"] == "Its claim data is ReadWriteOncePod, and shop/holder is using it."


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([claim("other")], 'waiting for ephemeral volume controller to create the persistentvolumeclaim "p-scratch"'),
        ([claim("p-scratch")], "PVC shop/p-scratch was not created for pod shop/p (pod is not owner)"),
        (
            [{**claim("p-scratch"), "metadata": {"name": "p-scratch", "namespace": "shop", **owned_by("Pod", "p")}}],
            "pod has unbound immediate PersistentVolumeClaims",
        ),
    ],
)
def test_an_ephemeral_volume(ask, objects, message):
    entry = ask(node("a"), *objects, pod(volumes=[{"name": "scratch", "ephemeral": {}}]), version="1.33.4")
    assert entry["schedulerMessage"].startswith(f"0/1 nodes are available: {message}. preemption: ")


def test_a_missing_claim_is_in_every_group_beside_the_nodes_own_blockers(ask):
    entry = ask(*ZONES, claim("date"), claim("dat"), pod(volumes=mounting("data"), nodeSelector={ZONE: "a"}))
    assert entry["summary"] == "Its claim data does not exist in namespace shop (there is one named dat)."
    assert codes(entry) == {"a": ["volume-claim-missing"], "b": ["node-affinity", "volume-claim-missing"]}


GPU_USER = pod(resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])
GPU_CLASS = thing("DeviceClass", "gpu", spec={"selectors": [{"cel": {"expression": "device.driver == 'gpu.example'"}}]})


def device_claim(device_class="gpu", **status):
    request = {"name": "one", "exactly": {"deviceClassName": device_class}}
    return thing("ResourceClaim", "gpu", "shop", spec={"devices": {"requests": [request]}}, status=status)


def devices(driver):
    return thing("ResourceSlice", driver, spec={"driver": driver, "nodeName": "b", "devices": [{"name": "d0"}]})


def test_an_allocated_claim_ties_the_pod_to_its_node(ask):
    where = {"nodeSelectorTerms": [{"matchFields": [expression("metadata.name", "In", "b")]}]}
    crowd = [{"uid": str(number)} for number in range(256)]
    entry = ask(*ZONES, device_claim(allocation={"nodeSelector": where}, reservedFor=crowd), GPU_USER)
    assert (entry["feasibleNodes"], codes(entry)) == (["b"], {"a": ["device-claim"]})


def test_a_claim_that_needs_allocating_is_unknown(ask):
    entry = ask(*ZONES, device_claim(), GPU_CLASS, devices("gpu.example"), GPU_USER)
    assert (entry["verdict"], entry["feasibleCount"], entry["schedulerMessage"]) == ("unknown", 0, None)
    assert "device claim gpu" in entry["summary"]


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([device_claim("typo"), devices("gpu.example")], "request one: device class typo does not exist"),
        ([device_claim()], "2 cannot allocate all claims"),
        ([device_claim(), devices("nic.example")], "2 cannot allocate all claims"),
    ],
)
def test_unless_its_class_or_devices_plainly_do_not_exist(ask, objects, reason):
    entry = ask(*ZONES, GPU_CLASS, *objects, GPU_USER)
    assert entry["verdict"] == "unschedulable"
    assert entry["schedulerMessage"].startswith(f"0/2 nodes are available: {reason}. ")


def test_the_scheduler_writes_nothing_about_a_pod_whose_device_claim_is_missing(ask):
    entry = ask(*ZONES, device_claim(), pod(resourceClaims=[{"name": "gpu", "resourceClaimName": "other"}]))
    assert (entry["summary"], entry["schedulerMessage"]) == ("Its device claim other does not exist.", None)
