"""Device claims, their class, and the slices that offer devices."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import PLACEHOLDER, ZONE, controlled_by, make, name_of, namespace_of, uid_of
from conformance.verdicts.generator.vocabulary import MISSING_NODE, ZONES, select_by_label, select_by_name

DRIVER = "gpu.example.com"
MAX_RESERVATIONS = 256


def draw_device_supply(dice: Dice, node_names: list[str]) -> list[dict]:
    objects = [make("DeviceClass", PLACEHOLDER, spec={}), _make_claim(PLACEHOLDER, "default", PLACEHOLDER)]
    if not dice.chance(0.35):
        return objects
    for node in dice.some(node_names, 3):
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": [{"name": "gpu-0"}]}
        objects.append(make("ResourceSlice", f"{node}-gpus", spec=spec))
    return objects


def add_device_claims(dice: Dice, pod: dict, node_names: list[str]) -> list[dict]:
    """Makes the pod refer to some new claims, and returns them."""
    if not dice.touches(Topic.DEVICES, 0.8, 0.05):
        return []
    claims = []
    for index in dice.few():
        state = dice.weighted({"allocated": 6, "unallocated": 3, "no class": 1})
        device_class = "no-such-class" if state == "no class" or dice.chance(0.05) else PLACEHOLDER
        claim = _make_claim(f"{name_of(pod)}-gpu-{index}", namespace_of(pod), device_class)
        if state == "allocated":
            claim["status"] = _draw_allocation(dice, claim, pod, node_names)
        entry = {"name": f"gpu-{index}", "resourceClaimName": name_of(claim)}
        if dice.chance(0.3):
            claim["metadata"]["ownerReferences"] = controlled_by(pod)
            pod["status"].setdefault("resourceClaimStatuses", []).append(entry)
            entry = {"name": entry["name"], "resourceClaimTemplateName": "gpu"}
        pod["spec"].setdefault("resourceClaims", []).append(entry)
        claims.append(claim)
    return claims


def _make_claim(name: str, namespace: str, device_class: str) -> dict:
    requests = [{"name": "gpu", "exactly": {"deviceClassName": device_class}}]
    return make("ResourceClaim", name, namespace, spec={"devices": {"requests": requests}})


def _draw_allocation(dice: Dice, claim: dict, pod: dict, node_names: list[str]) -> dict:
    node_selector = dice.choice(
        (select_by_name(dice.choice([*node_names, MISSING_NODE])), select_by_label(ZONE, ZONES[0]))
    )
    result = {"request": "gpu", "driver": DRIVER, "pool": "shared", "device": name_of(claim)}
    # Without another consumer the scheduler would take the allocation back, and so change the cluster.
    consumer_count = MAX_RESERVATIONS if dice.chance(0.05) else 1
    consumers = [
        {"resource": "pods", "name": f"user-{index}", "uid": f"user-{index}"} for index in range(consumer_count)
    ]
    if consumer_count == 1 and dice.chance(0.4):
        consumers.append({"resource": "pods", "name": name_of(pod), "uid": uid_of(pod)})
    allocation = {"devices": {"results": [result]}} | dice.maybe(0.85, {"nodeSelector": node_selector})
    return {"allocation": allocation, "reservedFor": consumers}
