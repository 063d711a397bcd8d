"""Causes that lie in which nodes a pod may use."""

from conformance.builders.nodes import GENERAL, GPU, GPU_POOL, INSTANCE_TYPE, POOL, make_taint
from conformance.builders.workloads import Workload
from conformance.fixes.generator.scenario import Draft
from conformance.objects import HOSTNAME, ZONE


def confine_to_nodes(draft: Draft, workload: Workload, label: str, value: str) -> None:
    """Keeps the workload to the nodes with this label, by a selector or by affinity."""
    if draft.dice.chance(0.7):
        workload.select(label, value)
    else:
        workload.require_nodes(label, value)


def add_untolerated_taint(draft: Draft, workload: Workload) -> None:
    dice = draft.dice
    pool = next((name for name in draft.pools if name != GENERAL), GENERAL)
    nodes = draft.nodes_in(pool)
    if not nodes[0].taints:
        key, value = dice.choice((("dedicated", pool), ("example.com/spot", "true"), ("CriticalAddonsOnly", "true")))
        added = make_taint(key, value, dice.weighted({"NoSchedule": 4, "NoExecute": 1}))
        for node in nodes:
            node.taints.append(added)
        if pool == GENERAL:
            draft.tolerated_by_others.append(key)
    if pool != GENERAL:
        confine_to_nodes(draft, workload, POOL, pool)
    taint = nodes[0].taints[0]
    if dice.chance(0.35):
        other_effect = "NoExecute" if taint["effect"] == "NoSchedule" else "NoSchedule"
        mistake = dice.choice(({"value": taint["value"].title()}, {"effect": other_effect}))
        workload.tolerate(**taint | mistake)


def add_misspelt_selector(draft: Draft, workload: Workload) -> None:
    pool = draft.dice.choice(draft.pools)
    zone = draft.dice.choice(draft.zones)
    mistakes = [
        (POOL, pool.title()),
        (POOL, pool[:2] + pool[3:]),
        (POOL, f"{pool}-pool"),
        ("nodepool", pool),
        ("kubernetes.io/os", "Linux"),
        ("failure-domain.beta.kubernetes.io/zone", zone),
        (ZONE, zone.replace("-1", "1")),
    ]
    confine_to_nodes(draft, workload, *draft.dice.choice(mistakes))


def add_unsatisfiable_selector(draft: Draft, workload: Workload) -> None:
    match draft.dice.choice(("absent", "absent", "retired", "contradictory")):
        case "absent":
            absent = (("disktype", "ssd"), (ZONE, "us-east-1a"), ("kubernetes.io/arch", "arm64"), (HOSTNAME, "old-7"))
            confine_to_nodes(draft, workload, *draft.dice.choice(absent))
        case "retired":
            workload.require_nodes(INSTANCE_TYPE, "m4.large", "m4.xlarge")
        case "contradictory":
            workload.select(POOL, GENERAL)
            workload.require_nodes(POOL, next((name for name in draft.pools if name != GENERAL), "batch"))


def cordon_nodes(draft: Draft, workload: Workload) -> None:
    node = draft.dice.choice(draft.untainted_nodes or draft.workers)
    label, value = draft.dice.choice(((HOSTNAME, node.name), (POOL, node.pool), (ZONE, node.zone)))
    confine_to_nodes(draft, workload, label, value)
    removal_taints = [make_taint("ToBeDeletedByClusterAutoscaler", "1750000000")] if draft.dice.chance(0.25) else []
    for worker in draft.workers:
        if value in (worker.name, worker.pool, worker.zone):
            draft.cordoned[worker.name] = removal_taints


def request_absent_gpu(draft: Draft, workload: Workload) -> None:
    resource = "amd.com/gpu" if draft.nodes_in(GPU_POOL) else GPU
    workload.main_container.setdefault("resources", {}).setdefault("limits", {})[resource] = "1"


def make_nodes_not_ready(draft: Draft, _: Workload) -> None:
    for node in draft.nodes:
        node.ready = False
