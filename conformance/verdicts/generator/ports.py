"""Host ports, on containers and sidecars, with their protocols and addresses."""

from conformance.builders.dice import Dice, Topic

ADDRESSES = ("0.0.0.0", "10.0.0.1", "10.0.0.2", "::")  # noqa: S104 - data in a manifest, never bound


def add_host_ports(dice: Dice, pod: dict) -> None:
    if not dice.touches(Topic.HOST_PORTS):
        return
    spec = pod["spec"]
    if dice.chance(0.4):
        proxy = {"name": "proxy", "image": "app", "resources": {}} | dice.maybe(0.65, {"restartPolicy": "Always"})
        spec.setdefault("initContainers", []).append(proxy)
    if dice.chance(0.15):
        spec["hostNetwork"] = True
    for number in dice.some((80, 443)):
        port = (
            {"containerPort": number}
            | dice.maybe(0.9, {"hostPort": number})
            | dice.maybe(0.3, {"protocol": dice.choice(("TCP", "UDP", "SCTP"))})
            | dice.maybe(0.45, {"hostIP": dice.choice(ADDRESSES)})
        )
        dice.choice(spec["containers"] + spec.get("initContainers", [])).setdefault("ports", []).append(port)
