"""Volume claims in every state, and the persistent volumes behind them."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import PLACEHOLDER, SELECTED_NODE, make, mark_deleted, name_of, namespace_of, uid_of
from conformance.verdicts.generator import vocabulary as v
from conformance.verdicts.generator.node_affinity import node_selector
from conformance.verdicts.generator.storage_drivers import IMMEDIATE_CLASS

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"


class Claims:
    """Each method that returns a claim also keeps it, and any volume that goes with it."""

    def __init__(self, dice: Dice, node_names: list[str]):
        self._dice = dice
        self._node_names = node_names
        self.claims = []
        self.volumes = []
        self._claim(PLACEHOLDER, "default", PLACEHOLDER)
        self._volume(PLACEHOLDER, self._csi_source())["metadata"]["name"] = PLACEHOLDER

    def bound(self, name: str, namespace: str) -> dict:
        """Bound to a volume that any node can reach."""
        claim = self._claim(name, namespace, "anywhere")
        self._bind(claim, self._volume("anywhere", self._attachable_source()))
        return claim

    def bound_somewhere(self, name: str, namespace: str) -> dict:
        dice = self._dice
        claim = self._claim(name, namespace, "anywhere")
        place = dice.weighted({"local": 2, "affinity": 3, "labels": 4, "both": 1})
        if place == "local":
            volume = self._local_volume("anywhere")
        else:
            volume = self._volume("anywhere", self._attachable_source())
            if place != "labels":
                volume["spec"]["nodeAffinity"] = {"required": self._reach()}
            if place != "affinity":
                volume["metadata"]["labels"] = self._zone_labels()
        self._bind(claim, volume)
        return claim

    def broken(self, name: str, namespace: str) -> dict:
        claim = self.bound(name, namespace)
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

    def delayed(self, name: str, namespace: str) -> dict:
        """Waits for its first consumer, to be matched with a free volume or provisioned."""
        dice = self._dice
        static = 8 if Topic.UNBOUND_VOLUMES in dice.focus else 1
        storage_class = dice.weighted({"local": static, "anywhere": 2, "zonal": 3, "metered": 4, "in-tree": 1})
        claim = self._claim(name, namespace, storage_class)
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
            annotations[SELECTED_NODE] = dice.choice([*self._node_names, v.MISSING_NODE])
        if dice.chance(0.15):
            self._free_volume(storage_class)["spec"]["claimRef"] = self._reference(claim, with_uid=dice.chance(0.5))
        return claim

    def add_free_volumes(self) -> None:
        dice = self._dice
        for _ in range(dice.randint(4, 10) if Topic.UNBOUND_VOLUMES in dice.focus else 1):
            volume = self._free_volume(dice.weighted({"local": 8, "zonal": 1, "metered": 1}))
            if dice.chance(0.08):
                volume["spec"]["claimRef"] = {"namespace": "shop", "name": "someone-else"}

    def _claim(self, name: str, namespace: str, storage_class: str) -> dict:
        spec = {
            "storageClassName": storage_class,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": self._dice.choice(("1Gi", "5Gi", "5Gi", "10Gi", "20Gi"))}},
        }
        claim = make("PersistentVolumeClaim", name, namespace, spec=spec, status={})
        claim["metadata"]["annotations"] = {}
        self.claims.append(claim)
        return claim

    def _volume(self, storage_class: str, source: dict) -> dict:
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
        volume = make("PersistentVolume", self._new_name("pv"), spec=spec | source)
        self.volumes.append(volume)
        return volume

    def _local_volume(self, storage_class: str) -> dict:
        node = self._dice.choice(self._node_names) if self._dice.chance(0.92) else v.MISSING_NODE
        reach = v.nodes_with(v.HOSTNAME, node) if self._dice.chance(0.75) else self._reach()
        return self._volume(storage_class, {"local": {"path": "/mnt/disk"}, "nodeAffinity": {"required": reach}})

    def _free_volume(self, storage_class: str) -> dict:
        dice = self._dice
        local = dice.chance(0.9)
        volume = self._local_volume(storage_class) if local else self._volume(storage_class, self._csi_source())
        volume["status"] = {"phase": dice.weighted({"Available": 12, "Released": 1, "Pending": 1})}
        volume["metadata"]["labels"] = dice.maybe(0.5, {"speed": dice.choice(("fast", "fast", "slow"))})
        volume["spec"] |= dice.maybe(0.12, {"volumeMode": "Block"})
        volume["spec"] |= dice.maybe(0.3, {"accessModes": dice.some(("ReadWriteMany", "ReadWriteOnce"))})
        if not local and dice.chance(0.4):
            volume["spec"]["volumeAttributesClassName"] = "gold"
        if dice.chance(0.12):
            mark_deleted(volume)
        return volume

    def _bind(self, claim: dict, volume: dict) -> None:
        claim["metadata"]["annotations"][BIND_COMPLETED] = "yes"
        claim["spec"]["volumeName"] = name_of(volume)
        claim["status"]["phase"] = "Bound" if self._dice.chance(0.9) else "Pending"
        volume["spec"]["claimRef"] = self._reference(claim, with_uid=True)
        volume["status"] = {"phase": "Bound"}

    def _reference(self, claim: dict, *, with_uid: bool) -> dict:
        return {"namespace": namespace_of(claim), "name": name_of(claim)} | ({"uid": uid_of(claim)} if with_uid else {})

    def _attachable_source(self) -> dict:
        disk = self._new_name("vol")
        in_tree = ({"awsElasticBlockStore": {"volumeID": disk}}, {"gcePersistentDisk": {"pdName": disk}})
        return self._dice.choice(in_tree) if self._dice.chance(0.3) else self._csi_source()

    def _csi_source(self) -> dict:
        driver = self._dice.weighted({v.BLOCK_DRIVER: 6, v.EBS_DRIVER: 2, v.METERED_DRIVER: 1})
        handle = "vol-1" if self._dice.chance(0.12) else self._new_name("vol")  # two volumes may be one disk
        return {"csi": {"driver": driver, "volumeHandle": handle}}

    def _reach(self) -> dict:
        dice = self._dice
        forms = (v.nodes_with(v.ZONE, *dice.some(v.ZONES)), node_selector(dice), v.nodes_named(self._node_names[0]))
        return dice.choices(forms, (6, 3, 1))[0]

    def _zone_labels(self) -> dict:
        dice = self._dice
        zone_keys = dice.choice(([v.ZONE], [v.ZONE], [v.BETA_ZONE], [v.ZONE, v.BETA_ZONE], []))
        region = {dice.choice((v.REGION, v.BETA_REGION)): "__".join(dice.some(v.REGIONS))}
        return dict.fromkeys(zone_keys, "__".join(dice.some(v.ZONES))) | dice.maybe(0.3 if zone_keys else 1, region)

    def _new_name(self, prefix: str) -> str:
        return f"{prefix}-{self._dice.getrandbits(32):08x}"
