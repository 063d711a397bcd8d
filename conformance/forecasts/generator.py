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
_KIND_WEIGHTS = {"Deployment": 8, "StatefulSet": 4, "DaemonSet": 2, "Job": 2, "Pod": 1.5}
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
    """One cluster, and what is done to it. Its name is also that of its namespace and its StorageClass."""

    name: str
    setup: list[dict]
    running: list[dict]
    # What `check` is given. The policies must be in force before the workloads arrive.
    policies: list[dict]
    workloads: list[dict]
    drained: list[str]


def generate(release: str, seed: str, number: int) -> Case:
    dice = Dice(f"forecasts/{seed}/{number}")
    tenant = f"case-{number}"
    nodes = draw_nodes(dice)
    for node in nodes:
        node.name = f"{tenant}-{node.name}"
    names = dice.sample(("web", "api", "reports", "billing", "worker", "cache", "mailer"), 6)
    running = [_draw_workload(dice, tenant, name, nodes) for name in names[: dice.randint(1, 3)]]
    written = [_draw_workload(dice, tenant, name, nodes) for name in names[3 : 3 + dice.randint(1, 3)]]
    updatable = [workload for workload in running if workload.kind not in ("Job", "Pod")]
    written += [_draw_update(dice, workload) for workload in updatable if dice.chance(0.5)]
    early_policies, late_policies = [], []
    for policy in _draw_policies(dice, tenant):
        dice.choice((early_policies, late_policies)).append(policy)
    return Case(
        tenant,
        setup=[
            make("Namespace", tenant),
            _draw_storage_class(dice, tenant, nodes),
            *(_make_tenant_node(node, tenant, release) for node in nodes),
            *early_policies,
        ],
        running=[workload.manifest() for workload in running],
        policies=late_policies,
        workloads=[workload.manifest() for workload in dice.sample(written, len(written))],
        drained=dice.some([node.name for node in nodes if node.pool]),
    )


def belongs_to(case: Case, manifest: dict) -> bool:
    """Whether a dump of the case's own cluster would hold the object."""
    metadata = manifest["metadata"]
    if manifest["kind"] == "Node":
        return metadata["labels"][TENANT] == case.name
    if manifest["kind"] == "PersistentVolume":
        return manifest["spec"]["storageClassName"] == case.name
    if manifest["kind"] == "StorageClass":
        return name_of(manifest) == case.name
    return metadata.get("namespace", case.name) == case.name


def _make_tenant_node(node: Node, tenant: str, release: str) -> dict:
    manifest = node.manifest(release)
    manifest["metadata"]["labels"][TENANT] = tenant
    return manifest


def _draw_storage_class(dice: Dice, name: str, nodes: list[Node]) -> dict:
    zones = {"key": ZONE, "values": sorted({node.zone for node in nodes})}
    mode = dice.weighted({"WaitForFirstConsumer": 3, "Immediate": 1})
    return make_storage_class(name, mode=mode) | {"allowedTopologies": [{"matchLabelExpressions": [zones]}]}


def _draw_workload(dice: Dice, namespace: str, name: str, nodes: list[Node]) -> Workload:
    size = dice.choice((50, 100, 250, 400, 700, 1100, 2100)), dice.choice((128, 256, 512, 2048, 4096))
    workload = Workload(dice.weighted(_KIND_WEIGHTS), namespace, name, {"containers": [make_container(name, *size)]})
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


def _draw_update(dice: Dice, old: Workload) -> Workload:
    new = copy.deepcopy(old)
    new.replicas += dice.choice((0, 0, 0, 1, 2))
    if dice.chance(0.8):
        new.main_container["image"] = f"example.com/{new.name}:2.0"
        if "requests" in new.main_container["resources"] and dice.chance(0.4):
            new.request("cpu", f"{dice.choice((100, 600, 1200))}m")
    return new


def _draw_policies(dice: Dice, namespace: str) -> list[dict]:
    policies = []
    if dice.chance(0.25):
        limit = {"type": "Container", "defaultRequest": make_amounts(dice.choice((100, 900)), 128)}
        limit |= dice.maybe(0.3, {"min": {"cpu": "100m"}})
        policies.append(make("LimitRange", "defaults", namespace, spec={"limits": [limit]}))
    if dice.chance(0.25):
        hard = dice.choice(({"pods": str(dice.randint(5, 14))}, {"requests.cpu": str(dice.randint(3, 9))}))
        policies.append(make("ResourceQuota", "team", namespace, spec={"hard": hard}))
    return policies
