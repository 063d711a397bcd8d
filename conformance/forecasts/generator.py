"""Small clusters, each with manifests to apply and nodes to drain.

Many share one control plane: each has a namespace of its own, and nodes that only its pods select.
"""

import copy
from dataclasses import dataclass

from conformance.builders.dice import Dice
from conformance.builders.nodes import POOL, Node, draw_nodes
from conformance.builders.workloads import Workload, make_amounts, make_container, make_storage_class
from conformance.control_plane.kubelet import DRIVER
from conformance.objects import HOSTNAME, ZONE, make, name_of

TENANT = "example.com/tenant"
_PRIORITIES = {"batch": 100, "business-critical": 100000}
SHARED = [
    make("CSIDriver", DRIVER, spec={"attachRequired": False}),
    *(make("PriorityClass", name, value=value) for name, value in _PRIORITIES.items()),
]
_KINDS = {"Deployment": 8, "StatefulSet": 4, "DaemonSet": 2, "Job": 2, "Pod": 1.5}
_STRATEGIES = (
    {},
    {},
    {"type": "Recreate"},
    {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
    {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
    {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": "50%"}},
)


@dataclass(frozen=True)
class Case:
    # Also that of its namespace.
    name: str
    setup: list[dict]
    running: list[dict]
    # What `check` is given. The policies must be in force before the workloads arrive.
    policies: list[dict]
    workloads: list[dict]
    drained: list[str]


def generate(release: str, seed: str, number: int) -> Case:
    dice, name = Dice(f"forecasts/{seed}/{number}"), f"case-{number}"
    nodes = draw_nodes(dice)
    for node in nodes:
        node.name = f"{name}-{node.name}"
    names = dice.sample(("web", "api", "reports", "billing", "worker", "cache", "mailer"), 6)
    running = [_workload(dice, name, one, nodes) for one in names[: dice.randint(1, 3)]]
    new = [_workload(dice, name, one, nodes) for one in names[3 : 3 + dice.randint(1, 3)]]
    updates = [_updated(dice, one) for one in running if one.kind not in ("Job", "Pod") and dice.chance(0.5)]
    early, late = [], []
    for policy in _policies(dice, name):
        dice.choice((early, late)).append(policy)
    workers = [node.name for node in nodes if node.pool]
    return Case(
        name,
        setup=[
            make("Namespace", name),
            _class(dice, name, nodes),
            *(_node(one, name, release) for one in nodes),
            *early,
        ],
        running=[one.manifest() for one in running],
        policies=late,
        workloads=[one.manifest() for one in dice.sample(new + updates, len(new + updates))],
        drained=dice.some(workers),
    )


def belongs_to(case: Case, item: dict) -> bool:
    """Whether a dump of the case's own cluster would hold the object."""
    metadata = item["metadata"]
    if item["kind"] == "Node":
        return metadata["labels"][TENANT] == case.name
    if item["kind"] == "PersistentVolume":
        return item["spec"]["storageClassName"] == case.name
    if item["kind"] == "StorageClass":
        return name_of(item) == case.name
    return metadata.get("namespace", case.name) == case.name


def _node(node: Node, tenant: str, release: str) -> dict:
    made = node.manifest(release)
    made["metadata"]["labels"][TENANT] = tenant
    return made


def _class(dice: Dice, name: str, nodes: list[Node]) -> dict:
    zones = {"key": ZONE, "values": sorted({node.zone for node in nodes})}
    mode = dice.weighted({"WaitForFirstConsumer": 3, "Immediate": 1})
    return make_storage_class(name, mode=mode) | {"allowedTopologies": [{"matchLabelExpressions": [zones]}]}


def _workload(dice: Dice, namespace: str, name: str, nodes: list[Node]) -> Workload:
    size = dice.choice((50, 100, 250, 400, 700, 1100, 2100)), dice.choice((128, 256, 512, 2048, 4096))
    workload = Workload(dice.weighted(_KINDS), namespace, name, {"containers": [make_container(name, *size)]})
    workload.select(TENANT, namespace)
    workload.replicas = dice.randint(1, 5 if workload.kind == "Deployment" else 3)
    if workload.kind == "Deployment":
        workload.spec_fields["strategy"] = dice.choice(_STRATEGIES)
    if workload.kind == "StatefulSet":
        workload.spec_fields = {"serviceName": name} | dice.maybe(0.3, {"podManagementPolicy": "Parallel"})
        if dice.chance(0.6):
            spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
            claim = {"metadata": {"name": "data"}, "spec": spec | {"storageClassName": namespace}}
            workload.spec_fields["volumeClaimTemplates"] = [claim]
            workload.mount("data")
    if dice.chance(0.15):
        workload.main_container["resources"] = dice.choice(({}, {"limits": make_amounts(*size)}))
    _add_rules(dice, workload, nodes)
    return workload


def _add_rules(dice: Dice, workload: Workload, nodes: list[Node]) -> None:
    if dice.chance(0.2):
        workload.select(POOL, dice.choice([node.pool for node in nodes if node.pool]))
    if dice.chance(0.25):
        workload.tolerate(key="dedicated", operator="Exists")
    if dice.chance(0.12):
        workload.use_host_port(dice.choice((8080, 9090)))
    if dice.chance(0.2):
        workload.pod_spec["priorityClassName"] = dice.choice(list(_PRIORITIES))
    if workload.kind != "DaemonSet" and dice.chance(0.2):
        workload.require_pods("podAntiAffinity", workload.labels, dice.choice((HOSTNAME, HOSTNAME, ZONE)))
    if workload.kind != "DaemonSet" and dice.chance(0.2):
        workload.spread(dice.choice((HOSTNAME, ZONE)), **dice.maybe(0.5, {"nodeTaintsPolicy": "Honor"}))


def _updated(dice: Dice, old: Workload) -> Workload:
    new = copy.deepcopy(old)
    new.replicas += dice.choice((0, 0, 0, 1, 2))
    if dice.chance(0.8):
        new.main_container["image"] = f"example.com/{new.name}:2.0"
        if "requests" in new.main_container["resources"] and dice.chance(0.4):
            new.request("cpu", f"{dice.choice((100, 600, 1200))}m")
    return new


def _policies(dice: Dice, namespace: str) -> list[dict]:
    made = []
    if dice.chance(0.25):
        limit = {"type": "Container", "defaultRequest": make_amounts(dice.choice((100, 900)), 128)}
        limit |= dice.maybe(0.3, {"min": {"cpu": "100m"}})
        made.append(make("LimitRange", "defaults", namespace, spec={"limits": [limit]}))
    if dice.chance(0.25):
        hard = dice.choice(({"pods": str(dice.randint(5, 14))}, {"requests.cpu": str(dice.randint(3, 9))}))
        made.append(make("ResourceQuota", "team", namespace, spec={"hard": hard}))
    return made
