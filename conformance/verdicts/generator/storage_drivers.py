"""Storage classes, and what their drivers publish: attach limits, attachments and free capacity."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import HOSTNAME, PLACEHOLDER, ZONE, make, name_of
from conformance.verdicts.generator.vocabulary import BLOCK_DRIVER, EBS_DRIVER, GCE_DRIVER, METERED_DRIVER, ZONES

DRIVERS = (BLOCK_DRIVER, METERED_DRIVER, EBS_DRIVER, GCE_DRIVER)
DELAYED_CLASSES = {
    "local": "kubernetes.io/no-provisioner",
    "anywhere": BLOCK_DRIVER,
    "zonal": BLOCK_DRIVER,
    "metered": METERED_DRIVER,
    "in-tree": "kubernetes.io/aws-ebs",
}
IMMEDIATE_CLASS = "immediate"
MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"


def draw_storage_classes(dice: Dice) -> list[dict]:
    classes = {
        name: make("StorageClass", name, provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer")
        for name, provisioner in DELAYED_CLASSES.items()
    }
    terms = classes["zonal"]["allowedTopologies"] = []
    for zone in dice.some(ZONES):
        expressions = [{"key": ZONE, "values": [zone]}]
        if dice.chance(0.25):
            expressions.append({"key": "disk", "values": ["ssd"]})
        terms.append({"matchLabelExpressions": expressions})
    immediate = [make("StorageClass", name, provisioner=BLOCK_DRIVER) for name in (IMMEDIATE_CLASS, PLACEHOLDER)]
    return [*classes.values(), *immediate]


def draw_capacities(dice: Dice, node_names: list[str]) -> list[dict]:
    objects = [make("CSIDriver", METERED_DRIVER, spec={"storageCapacity": dice.chance(0.9)})]
    topologies = [{"matchLabels": {ZONE: zone}} for zone in ZONES]
    topologies += [{"matchLabels": {HOSTNAME: dice.choice(node_names)}}, {}]
    for index, topology in enumerate(dice.some(topologies, 4)):
        fields = (
            dice.maybe(0.85, {"nodeTopology": topology})
            | dice.maybe(0.9, {"capacity": dice.choice(("0", "5Gi", "10Gi", "100Gi"))})
            | dice.maybe(0.4, {"maximumVolumeSize": dice.choice(("1Gi", "5Gi", "20Gi"))})
        )
        storage_class = dice.weighted({"metered": 6, "anywhere": 1})
        objects.append(make("CSIStorageCapacity", f"room-{index}", "infra", storageClassName=storage_class, **fields))
    return objects


def draw_attach_limits(dice: Dice, nodes: list[dict]) -> list[dict]:
    """Returns the CSINodes. Some nodes also get a limit in their allocatable, which only older releases read."""
    for node in nodes:
        if dice.touches(Topic.VOLUME_LIMITS, 0.3, 0):
            node["status"]["allocatable"][f"attachable-volumes-csi-{BLOCK_DRIVER}"] = str(dice.randint(1, 3))
    return [_draw_csi_node(dice, name_of(node)) for node in nodes if dice.chance(0.9)]


def draw_attachments(dice: Dice, volumes: list[dict], node_names: list[str]) -> list[dict]:
    attachments = []
    for volume in volumes:
        if dice.touches(Topic.VOLUME_LIMITS, 0.2, 0.02):
            spec = {
                "attacher": volume["spec"].get("csi", {}).get("driver", EBS_DRIVER),
                "nodeName": dice.choice(node_names),
                "source": {"persistentVolumeName": name_of(volume)},
            }
            attachments.append(make("VolumeAttachment", f"attach-{name_of(volume)}", spec=spec))
    return attachments


def _draw_csi_node(dice: Dice, name: str) -> dict:
    counts = (0, 1, 1, 2, 2, 3, 4) if Topic.VOLUME_LIMITS in dice.focus else (2, 8, 25)
    drivers = [
        {"name": driver, "nodeID": name} | dice.maybe(0.92, {"allocatable": {"count": dice.choice(counts)}})
        for driver in DRIVERS
        if dice.chance(0.92)
    ]
    csi_node = make("CSINode", name, spec={"drivers": drivers})
    if dice.chance(0.6):
        plugins = dice.some(("kubernetes.io/aws-ebs", "kubernetes.io/gce-pd"))
        csi_node["metadata"]["annotations"] = {MIGRATED_PLUGINS: ",".join(plugins)}
    return csi_node
