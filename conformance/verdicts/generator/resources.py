"""Containers and all that adds to a pod's request."""

from conformance.builders.dice import Dice, Topic
from conformance.verdicts.generator.vocabulary import FPGA, GPU, HUGEPAGES

# Round figures, so that a request often equals the free resources exactly.
CPU = ("250m", "250m", "500m", "500m", "750m", "1")
MEMORY = ("256Mi", "512Mi", "512Mi", "1Gi")
LARGE_CPU = ("1", "1250m", "1500m", "1500m", "2", "3", "5")
LARGE_MEMORY = ("1536Mi", "2Gi", "3Gi", "7Gi")
ODD_CPU = ("0", "0.25", "1m", "0.0001", "430m", "1e0", "250001u")
ODD_MEMORY = ("0", "512m", "0.5Gi", "1e9", "129M", "1073741825", "1.5G", "262144Ki")
STORAGE = ("0", "100m", "500m", "1500m", "1", "2", "6Gi")


def add_containers(dice: Dice, pod: dict, *, large: bool) -> None:
    spec = pod["spec"]
    count = dice.weighted({1: 5, 2: 2})
    spec["containers"] = [_draw_container(dice, f"app-{index}", large=large and index == 0) for index in range(count)]
    if dice.touches(Topic.RESOURCES, 0.5, 0.12):
        spec["initContainers"] = [
            _draw_container(dice, f"init-{index}", large=dice.chance(0.25))
            | dice.maybe(0.5, {"restartPolicy": "Always"})
            for index in range(dice.randint(1, 3))
        ]
    if dice.touches(Topic.RESOURCES, 0.2):
        spec["overhead"] = dict(dice.some([("cpu", "250m"), ("memory", "256Mi"), ("ephemeral-storage", "500m")]))


def add_pod_level_resources(dice: Dice, pod: dict) -> None:
    if not dice.touches(Topic.RESOURCES, 0.25):
        return
    amounts = dict(dice.some([("cpu", dice.choice(("1", "1500m", "2"))), ("memory", dice.choice(("1Gi", "2Gi")))]))
    section = dice.weighted({"requests": 3, "limits": 1})
    resources = pod["spec"]["resources"] = {section: amounts}
    if dice.chance(0.25):
        amounts[HUGEPAGES] = resources.setdefault("limits", {})[HUGEPAGES] = "128Mi"
    # The API server wants the containers' sum within the pod's figure.
    small = {"cpu": "100m", "memory": "128Mi", HUGEPAGES: "2Mi"}
    for container in pod["spec"]["containers"] + pod["spec"].get("initContainers", []):
        for quantities in container["resources"].values():
            quantities.update({name: small[name] for name in amounts if name in quantities})


def add_resize_status(dice: Dice, pod: dict) -> None:
    """Makes what the kubelet reports differ from the spec."""
    if not dice.touches(Topic.RESOURCES, 0.4, 0.1):
        return
    for field, status_field in (("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")):
        pod["status"][status_field] = [
            {"name": container["name"], "image": container["image"]}
            | dice.maybe(0.8, {"resources": dice.maybe(0.9, {"requests": _draw_resized_requests(dice)})})
            | dice.maybe(0.7, {"allocatedResources": _draw_resized_requests(dice)})
            for container in pod["spec"].get(field, [])
        ]
    if dice.chance(0.6):
        reason = dice.weighted({"Infeasible": 2, "Deferred": 1})
        pod["status"]["conditions"] = [{"type": "PodResizePending", "status": "True", "reason": reason}]


def _draw_resized_requests(dice: Dice) -> dict:
    return dict(dice.some([("cpu", dice.choice(("0", *CPU, "1500m"))), ("memory", dice.choice((*MEMORY, "2Gi")))]))


def _draw_container(dice: Dice, name: str, *, large: bool) -> dict:
    cpu = LARGE_CPU if large else CPU
    memory = LARGE_MEMORY if large and dice.chance(0.5) else MEMORY
    requests = dice.maybe(0.8, {"cpu": _draw_amount(dice, cpu, ODD_CPU)})
    requests |= dice.maybe(0.7, {"memory": _draw_amount(dice, memory, ODD_MEMORY)})
    if dice.touches(Topic.RESOURCES, 0.15, 0.01):
        requests["ephemeral-storage"] = dice.choice(STORAGE)
    limits = {}
    if dice.touches(Topic.RESOURCES, 0.15, 0.2 if Topic.PROFILES in dice.focus else 0.01):
        limits[dice.choice((GPU, GPU, FPGA))] = dice.choice(("0", "1", "1", "2"))
    if "cpu" in requests and dice.touches(Topic.RESOURCES, 0.1, 0.01):
        limits[HUGEPAGES] = dice.choice(("64Mi", "128Mi"))
    resources = {"limits": limits | requests} if dice.chance(0.1) else {"requests": requests, "limits": limits}
    return {"name": name, "image": "app", "resources": resources}


def _draw_amount(dice: Dice, usual: tuple[str, ...], odd: tuple[str, ...]) -> str:
    return dice.choice(odd if dice.touches(Topic.RESOURCES, 0.25) else usual)
