"""Device claims, their class, and the slices that offer devices."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import PLACEHOLDER, controlled_by, make, name_of, namespace_of, uid_of
from conformance.verdicts.generator import vocabulary as v

DRIVER = "gpu.example.com"
MOST_RESERVATIONS = 256


def make_device_supply(dice: Dice, node_names: list[str]) -> list[dict]:
    objects = [make("DeviceClass", PLACEHOLDER, spec={}), _claim(PLACEHOLDER, "default", PLACEHOLDER)]
    for node in dice.some(node_names, 3) if dice.chance(0.35) else ():
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": [{"name": "gpu-0"}]}
        objects.append(make("ResourceSlice", f"{node}-gpus", spec=spec))
    return objects


def add_device_claims(dice: Dice, pod: dict, node_names: list[str]) -> list[dict]:
    """Returns the claims that the pod now refers to."""
    claims = []
    for index in dice.few() if dice.touches(Topic.DEVICES, 0.8, 0.05) else ():
        state = dice.weighted({"allocated": 6, "unallocated": 3, "no class": 1})
        device_class = "no-such-class" if state == "no class" or dice.chance(0.05) else PLACEHOLDER
        claim = _claim(f"{name_of(pod)}-gpu-{index}", namespace_of(pod), device_class)
        if state == "allocated":
            claim["status"] = _allocation(dice, claim, pod, node_names)
        entry = {"name": f"gpu-{index}", "resourceClaimName": name_of(claim)}
        if dice.chance(0.3):
            claim["metadata"]["ownerReferences"] = controlled_by(pod)
            pod["status"].setdefault("resourceClaimStatuses", []).append(entry)
            entry = {"name": entry["name"], "resourceClaimTemplateName": "gpu"}
        pod["spec"].setdefault("resourceClaims", []).append(entry)
        claims.append(claim)
    return claims


def _claim(name: str, namespace: str, device_class: str) -> dict:
    requests = [{"name": "gpu", "exactly": {"deviceClassName": device_class}}]
    return make("ResourceClaim", name, namespace, spec={"devices": {"requests": requests}})


def _allocation(dice: Dice, claim: dict, pod: dict, node_names: list[str]) -> dict:
    reach = dice.choice((v.nodes_named(dice.choice([*node_names, v.MISSING_NODE])), v.nodes_with(v.ZONE, v.ZONES[0])))
    result = {"request": "gpu", "driver": DRIVER, "pool": "shared", "device": name_of(claim)}
    # Without another consumer the scheduler would take the allocation back, and so change the cluster.
    others = MOST_RESERVATIONS if dice.chance(0.05) else 1
    consumers = [{"resource": "pods", "name": f"user-{index}", "uid": f"user-{index}"} for index in range(others)]
    if others == 1 and dice.chance(0.4):
        consumers.append({"resource": "pods", "name": name_of(pod), "uid": uid_of(pod)})
    allocation = {"devices": {"results": [result]}} | dice.maybe(0.85, {"nodeSelector": reach})
    return {"allocation": allocation, "reservedFor": consumers}
