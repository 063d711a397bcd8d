"""Volume claims in every state, and the persistent volumes behind them."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import (
    HOSTNAME,
    PLACEHOLDER,
    SELECTED_NODE,
    ZONE,
    make,
    mark_deleted,
    name_of,
    namespace_of,
    uid_of,
)
from conformance.verdicts.generator.node_affinity import draw_node_selector
from conformance.verdicts.generator.storage_drivers import IMMEDIATE_CLASS
from conformance.verdicts.generator.vocabulary import (
    BETA_REGION,
    BETA_ZONE,
    BLOCK_DRIVER,
    EBS_DRIVER,
    METERED_DRIVER,
    MISSING_NODE,
    REGION,
    REGIONS,
    ZONES,
    select_by_label,
    select_by_name,
)

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"


class Claims:
    """The claims and volumes of one cluster. Adding a claim also adds any volume that goes with it."""

    def __init__(self, dice: Dice, node_names: list[str]):
        self._dice = dice
        self._node_names = node_names
        self.claims = []
        self.volumes = []
        self._add_claim(PLACEHOLDER, "default", PLACEHOLDER)
        self._add_volume(PLACEHOLDER, self._draw_csi_source())["metadata"]["name"] = PLACEHOLDER

    def add_bound(self, name: str, namespace: str) -> dict:
        """Adds a claim that is bound to a volume that any node can reach."""
        claim = self._add_claim(name, namespace, "anywhere")
        self._bind(claim, self._add_volume("anywhere", self._draw_attachable_source()))
        return claim

    def add_bound_with_topology(self, name: str, namespace: str) -> dict:
        """Adds a claim that is bound to a volume that only some nodes can reach."""
        dice = self._dice
        claim = self._add_claim(name, namespace, "anywhere")
        restriction = dice.weighted({"local": 2, "affinity": 3, "labels": 4, "both": 1})
        if restriction == "local":
            volume = self._add_local_volume("anywhere")
        else:
            volume = self._add_volume("anywhere", self._draw_attachable_source())
            if restriction != "labels":
                volume["spec"]["nodeAffinity"] = {"required": self._draw_node_affinity()}
            if restriction != "affinity":
                volume["metadata"]["labels"] = self._draw_zone_labels()
        self._bind(claim, volume)
        return claim

    def add_broken(self, name: str, namespace: str) -> dict:
        """Adds a claim that no pod can use as it is."""
        claim = self.add_bound(name, namespace)
        fault = self._dice.choice(("lost", "deleting", "no volume", "no volume", "pre-bound", "immediate"))
        if fault in {"lost", "no volume"}:
            self.volumes.pop()
            claim["status"]["phase"] = "Lost" if fault == "lost" else "Bound"
        elif fault == "deleting":
            mark_deleted(claim)
        else:
            del claim["metadata"]["annotations"][BIND_COMPLETED]
            claim["status"]["phase"] = self._dice.choice(("Pending", "Bound"))
        if fault == "immediate":
            self.volumes.pop()
            del claim["spec"]["volumeName"]
            claim["spec"]["storageClassName"] = self._dice.choice((IMMEDIATE_CLASS, "no-such-class", "", None))
        return claim

    def add_delayed(self, name: str, namespace: str) -> dict:
        """Adds a claim that waits for its first consumer, to be matched with a free volume or provisioned."""
        dice = self._dice
        local_weight = 8 if Topic.UNBOUND_VOLUMES in dice.focus else 1
        storage_class = dice.weighted({"local": local_weight, "anywhere": 2, "zonal": 3, "metered": 4, "in-tree": 1})
        claim = self._add_claim(name, namespace, storage_class)
        claim["spec"] |= (
            dice.maybe(0.1, {"volumeMode": "Block"})
            | dice.maybe(0.15, {"accessModes": dice.some(("ReadWriteMany", "ReadWriteOnce"))})
            | dice.maybe(0.2, {"selector": {"matchLabels": {"speed": "fast"}}})
            | dice.maybe(0.05, {"volumeAttributesClassName": "gold"})
        )
        annotations = claim["metadata"]["annotations"]
        if dice.chance(0.1):
            annotations[BETA_CLASS] = storage_class
            claim["spec"]["storageClassName"] = dice.choice((None, IMMEDIATE_CLASS))
        if dice.chance(0.12):
            annotations[SELECTED_NODE] = dice.choice([*self._node_names, MISSING_NODE])
        if dice.chance(0.15):
            self._add_free_volume(storage_class)["spec"]["claimRef"] = _make_claim_ref(claim, with_uid=dice.chance(0.5))
        return claim

    def add_free_volumes(self) -> None:
        dice = self._dice
        count = dice.randint(4, 10) if Topic.UNBOUND_VOLUMES in dice.focus else 1
        for _ in range(count):
            volume = self._add_free_volume(dice.weighted({"local": 8, "zonal": 1, "metered": 1}))
            if dice.chance(0.08):
                volume["spec"]["claimRef"] = {"namespace": "shop", "name": "someone-else"}

    def _add_claim(self, name: str, namespace: str, storage_class: str) -> dict:
        spec = {
            "storageClassName": storage_class,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": self._dice.choice(("1Gi", "5Gi", "5Gi", "10Gi", "20Gi"))}},
        }
        claim = make("PersistentVolumeClaim", name, namespace, spec=spec, status={})
        claim["metadata"]["annotations"] = {}
        self.claims.append(claim)
        return claim

    def _add_volume(self, storage_class: str, source: dict) -> dict:
        # The scheduler breaks a tie between volumes of one size at random, so no two have the same.
        size = self._dice.choice((1, 5, 10, 20, 50)) * 1024
        taken = {volume["spec"]["capacity"]["storage"] for volume in self.volumes}
        while f"{size}Mi" in taken:
            size += 1
        spec = {
            "storageClassName": storage_class,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": f"{size}Mi"},
        }
        volume = make("PersistentVolume", self._draw_name("pv"), spec=spec | source)
        self.volumes.append(volume)
        return volume

    def _add_local_volume(self, storage_class: str) -> dict:
        node = self._dice.choice(self._node_names) if self._dice.chance(0.92) else MISSING_NODE
        affinity = select_by_label(HOSTNAME, node) if self._dice.chance(0.75) else self._draw_node_affinity()
        return self._add_volume(storage_class, {"local": {"path": "/mnt/disk"}, "nodeAffinity": {"required": affinity}})

    def _add_free_volume(self, storage_class: str) -> dict:
        dice = self._dice
        is_local = dice.chance(0.9)
        if is_local:
            volume = self._add_local_volume(storage_class)
        else:
            volume = self._add_volume(storage_class, self._draw_csi_source())
        volume["status"] = {"phase": dice.weighted({"Available": 12, "Released": 1, "Pending": 1})}
        volume["metadata"]["labels"] = dice.maybe(0.5, {"speed": dice.choice(("fast", "fast", "slow"))})
        volume["spec"] |= dice.maybe(0.12, {"volumeMode": "Block"})
        volume["spec"] |= dice.maybe(0.3, {"accessModes": dice.some(("ReadWriteMany", "ReadWriteOnce"))})
        if not is_local and dice.chance(0.4):
            volume["spec"]["volumeAttributesClassName"] = "gold"
        if dice.chance(0.12):
            mark_deleted(volume)
        return volume

    def _bind(self, claim: dict, volume: dict) -> None:
        claim["metadata"]["annotations"][BIND_COMPLETED] = "yes"
        claim["spec"]["volumeName"] = name_of(volume)
        claim["status"]["phase"] = "Bound" if self._dice.chance(0.9) else "Pending"
        volume["spec"]["claimRef"] = _make_claim_ref(claim, with_uid=True)
        volume["status"] = {"phase": "Bound"}

    def _draw_attachable_source(self) -> dict:
        disk = self._draw_name("vol")
        in_tree = ({"awsElasticBlockStore": {"volumeID": disk}}, {"gcePersistentDisk": {"pdName": disk}})
        return self._dice.choice(in_tree) if self._dice.chance(0.3) else self._draw_csi_source()

    def _draw_csi_source(self) -> dict:
        driver = self._dice.weighted({BLOCK_DRIVER: 6, EBS_DRIVER: 2, METERED_DRIVER: 1})
        handle = "vol-1" if self._dice.chance(0.12) else self._draw_name("vol")  # two volumes may be one disk
        return {"csi": {"driver": driver, "volumeHandle": handle}}

    def _draw_node_affinity(self) -> dict:
        dice = self._dice
        forms = (
            select_by_label(ZONE, *dice.some(ZONES)),
            draw_node_selector(dice),
            select_by_name(self._node_names[0]),
        )
        return dice.choices(forms, (6, 3, 1))[0]

    def _draw_zone_labels(self) -> dict:
        dice = self._dice
        zone_keys = dice.choice(([ZONE], [ZONE], [BETA_ZONE], [ZONE, BETA_ZONE], []))
        region = {dice.choice((REGION, BETA_REGION)): "__".join(dice.some(REGIONS))}
        return dict.fromkeys(zone_keys, "__".join(dice.some(ZONES))) | dice.maybe(0.3 if zone_keys else 1, region)

    def _draw_name(self, prefix: str) -> str:
        return f"{prefix}-{self._dice.getrandbits(32):08x}"


def _make_claim_ref(claim: dict, *, with_uid: bool) -> dict:
    reference = {"namespace": namespace_of(claim), "name": name_of(claim)}
    if with_uid:
        reference["uid"] = uid_of(claim)
    return reference
