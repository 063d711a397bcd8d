"""Trouble with which nodes a pod may use."""

from conformance.builders.nodes import GENERAL, INSTANCE_TYPE, POOL, make_taint
from conformance.builders.workloads import Workload
from conformance.fixes.generator.scenario import Draft
from conformance.objects import HOSTNAME, ZONE


def confine(draft: Draft, workload: Workload, label: str, value: str) -> None:
    if draft.dice.chance(0.7):
        workload.select(label, value)
    else:
        workload.require_nodes(label, value)


def untolerated_taint(draft: Draft, workload: Workload) -> None:
    dice = draft.dice
    pool = next((name for name in draft.pools if name != GENERAL), GENERAL)
    nodes = draft.pool(pool)
    if not nodes[0].taints:
        key, value = dice.choice((("dedicated", pool), ("example.com/spot", "true"), ("CriticalAddonsOnly", "true")))
        added = make_taint(key, value, dice.weighted({"NoSchedule": 4, "NoExecute": 1}))
        for node in nodes:
            node.taints.append(added)
        if pool == GENERAL:
            draft.tolerated_by_others.append(key)
    if pool != GENERAL:
        confine(draft, workload, POOL, pool)
    wanted = nodes[0].taints[0]
    if dice.chance(0.35):
        other_effect = "NoExecute" if wanted["effect"] == "NoSchedule" else "NoSchedule"
        workload.tolerate(**wanted | dice.choice(({"value": wanted["value"].title()}, {"effect": other_effect})))


def misspelt_selector(draft: Draft, workload: Workload) -> None:
    pool, zone = draft.dice.choice(draft.pools), draft.dice.choice(draft.zones)
    slips = [
        (POOL, pool.title()),
        (POOL, pool[:2] + pool[3:]),
        (POOL, f"{pool}-pool"),
        ("nodepool", pool),
        ("kubernetes.io/os", "Linux"),
        ("failure-domain.beta.kubernetes.io/zone", zone),
        (ZONE, zone.replace("-1", "1")),
    ]
    confine(draft, workload, *draft.dice.choice(slips))


def unsatisfiable_selector(draft: Draft, workload: Workload) -> None:
    match draft.dice.choice(("absent", "absent", "retired", "contradictory")):
        case "absent":
            absent = (("disktype", "ssd"), (ZONE, "us-east-1a"), ("kubernetes.io/arch", "arm64"), (HOSTNAME, "old-7"))
            confine(draft, workload, *draft.dice.choice(absent))
        case "retired":
            workload.require_nodes(INSTANCE_TYPE, "m4.large", "m4.xlarge")
        case "contradictory":
            workload.select(POOL, GENERAL)
            workload.require_nodes(POOL, next((name for name in draft.pools if name != GENERAL), "batch"))


def cordon(draft: Draft, workload: Workload) -> None:
    node = draft.dice.choice(draft.open_nodes or draft.workers)
    label, value = draft.dice.choice(((HOSTNAME, node.name), (POOL, node.pool), (ZONE, node.zone)))
    confine(draft, workload, label, value)
    leaving = [make_taint("ToBeDeletedByClusterAutoscaler", "1750000000")] if draft.dice.chance(0.25) else []
    for each in draft.workers:
        if value in (each.name, each.pool, each.zone):
            draft.cordoned[each.name] = leaving


def absent_gpu(_: Draft, workload: Workload) -> None:
    workload.main_container.setdefault("resources", {}).setdefault("limits", {})["nvidia.com/gpu"] = "1"


def nodes_not_ready(draft: Draft, _: Workload) -> None:
    for node in draft.nodes:
        node.ready = False
