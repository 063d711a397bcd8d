"""The volumes in a pod's spec."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import controlled_by, is_waiting, name_of, namespace_of
from conformance.verdicts.generator.claims import Claims
from conformance.verdicts.generator.vocabulary import BLOCK_DRIVER

EPHEMERAL = {
    "volumeClaimTemplate": {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}
}


def add_volumes(dice: Dice, pod: dict, claims: Claims) -> None:
    volumes = []

    def add(source: dict) -> None:
        volumes.append({"name": f"v{len(volumes)}"} | source)

    for add_claim in _draw_claim_adders(dice, claims, waiting=is_waiting(pod)):
        add(_draw_claim_source(dice, pod, f"{name_of(pod)}-v{len(volumes)}", add_claim, claims))
    if dice.touches(Topic.VOLUME_CONFLICTS, 0.25, 0.02):
        add(_draw_exclusive_claim_source(dice, namespace_of(pod), claims))
    if dice.touches(Topic.VOLUME_CONFLICTS, 0.65, 0.15 if Topic.VOLUME_LIMITS in dice.focus else 0.02):
        for _ in dice.few():
            add(_draw_inline_source(dice))
    if volumes:
        pod["spec"]["volumes"] = volumes


def _draw_claim_adders(dice: Dice, claims: Claims, *, waiting: bool) -> list:
    """Returns a method of `claims` for each claim that the pod will have."""
    adders = []
    if dice.touches(Topic.VOLUME_LIMITS, 0.8 if waiting else 0.5, 0.02):
        adders += [dice.weighted({claims.add_bound: 4, claims.add_delayed: 1}) for _ in dice.few()]
    if waiting and dice.touches(Topic.BOUND_VOLUMES, 0.8):
        adders += [claims.add_bound_with_topology for _ in dice.few()]
    if waiting and dice.touches(Topic.UNBOUND_VOLUMES, 0.9, 0.2 if Topic.BOUND_VOLUMES in dice.focus else 0.03):
        adders += [claims.add_delayed for _ in dice.few()]
    if dice.touches(Topic.BOUND_VOLUMES, 0.25 if waiting else 0.05, 0.025):
        adders += [claims.add_broken for _ in dice.few()]
    dice.shuffle(adders)
    return adders


def _draw_claim_source(dice: Dice, pod: dict, name: str, add_claim, claims: Claims) -> dict:
    namespace = namespace_of(pod)
    is_broken = add_claim == claims.add_broken
    names = [name_of(claim) for claim in claims.claims if namespace_of(claim) == namespace]
    shareable = [claim_name for claim_name in names if not claim_name.startswith(f"{name_of(pod)}-")]
    if shareable and not is_broken and dice.touches(Topic.VOLUME_LIMITS, 0.35, 0.08):
        return {"persistentVolumeClaim": {"claimName": dice.choice(shareable)}}
    ephemeral = dice.chance(0.45 if is_broken else 0.15)
    is_missing = is_broken and dice.chance(0.2)
    if not is_missing:
        claim = add_claim(name, namespace)
        # On an assigned pod, such a claim makes NodeVolumeLimits end in an internal error and not in a verdict.
        has_other_owner = is_broken and is_waiting(pod) and dice.chance(0.3)
        if ephemeral and not has_other_owner:
            claim["metadata"]["ownerReferences"] = controlled_by(pod)
    return {"ephemeral": EPHEMERAL} if ephemeral else {"persistentVolumeClaim": {"claimName": name}}


def _draw_exclusive_claim_source(dice: Dice, namespace: str, claims: Claims) -> dict:
    """Draws a ReadWriteOncePod claim. The same few names serve in every namespace."""
    name = f"exclusive-{dice.randint(1, 3)}"
    if not any((namespace_of(claim), name_of(claim)) == (namespace, name) for claim in claims.claims):
        claims.add_bound(name, namespace)["spec"]["accessModes"] = ["ReadWriteOncePod"]
    return {"persistentVolumeClaim": {"claimName": name}}


def _draw_inline_source(dice: Dice) -> dict:
    disk = f"vol-{dice.weighted({1: 3, 2: 1})}"
    read_only = dice.maybe(0.45, {"readOnly": True})
    target = {"targetPortal": dice.choice(("10.0.0.1", "10.0.0.2")), "lun": dice.randint(0, 1)}
    ceph = {"monitors": dice.some(("10.0.0.1", "10.0.0.2", "10.0.0.3"))} | dice.maybe(0.25, {"pool": "other"})
    forms = (
        {"awsElasticBlockStore": {"volumeID": disk} | read_only},
        {"gcePersistentDisk": {"pdName": disk} | read_only},
        {"iscsi": {"iqn": f"iqn.2001-04.com.example:{disk}"} | target | read_only},
        {"rbd": {"image": disk} | ceph | read_only},
        {"csi": {"driver": BLOCK_DRIVER}},
        {"emptyDir": {}},
    )
    return dice.choices(forms, (3, 3, 3, 4, 1, 1))[0]
