"""Draws a cluster, one or two workloads, and for each one or two causes that get it stuck."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from conformance.builders.dice import Dice
from conformance.builders.nodes import draw_nodes
from conformance.builders.workloads import Workload, make_container
from conformance.control_plane.state import identify
from conformance.fixes.generator import background, neighbour_causes, node_causes, resource_causes, storage_causes
from conformance.fixes.generator.scenario import Draft, Scenario
from conformance.objects import make

_KINDS = {"Deployment": 9, "StatefulSet": 4, "DaemonSet": 2, "Job": 2, "CronJob": 1.5, "Pod": 1.5}
_ANY = frozenset(_KINDS)
# A DaemonSet makes no pod for a node that it may not use, so nothing would be Pending.
_FREE_TO_MOVE = _ANY - {"DaemonSet"}
_STRATEGIES = (
    {},
    {},
    {"strategy": {"type": "Recreate"}},
    {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}},
    {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}},
    {"strategy": {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": "50%"}}},
)
BAD_REVISION = "bad new revision"


class Cause(NamedTuple):
    """A way to get a workload stuck, how often it is drawn, and the kinds that it works on."""

    apply: Callable[[Draft, Workload], None]
    weight: float
    kinds: frozenset[str]


# In the order in which they are applied: a quota is sized to the finished workload.
CAUSES = {
    "rollout blocks itself": Cause(neighbour_causes.block_own_rollout, 12, frozenset({"Deployment"})),
    "untolerated taint": Cause(node_causes.add_untolerated_taint, 12, _FREE_TO_MOVE),
    "misspelt selector": Cause(node_causes.add_misspelt_selector, 8, _FREE_TO_MOVE),
    "unsatisfiable selector": Cause(node_causes.add_unsatisfiable_selector, 6, _FREE_TO_MOVE),
    "cordon": Cause(node_causes.cordon_nodes, 5, _FREE_TO_MOVE),
    "crowded pool": Cause(resource_causes.fill_pool, 6, _ANY),
    "requests too large": Cause(resource_causes.request_too_much, 14, _ANY),
    "pinned to a full node": Cause(resource_causes.pin_to_full_node, 7, _ANY),
    "pod count": Cause(resource_causes.exhaust_pod_count, 3, _ANY),
    "host port": Cause(neighbour_causes.take_host_port, 4, _ANY),
    "anti-affinity": Cause(neighbour_causes.add_anti_affinity, 7, _FREE_TO_MOVE),
    "pod affinity": Cause(neighbour_causes.add_pod_affinity, 4, _FREE_TO_MOVE),
    "spread": Cause(neighbour_causes.add_spread, 7, _FREE_TO_MOVE),
    "storage class": Cause(storage_causes.use_wrong_storage_class, 9, _FREE_TO_MOVE),
    "quota": Cause(resource_causes.exhaust_quota, 6, _ANY - {"Pod"}),
    "no such GPU": Cause(node_causes.request_absent_gpu, 2, _FREE_TO_MOVE),
    "nodes not ready": Cause(node_causes.make_nodes_not_ready, 1.5, _FREE_TO_MOVE),
}


def generate(release: str, seed: str, number: int) -> Scenario:
    dice = Dice(f"{seed}/{number}")
    # Admission plugins remember a namespace's policies for a while, so no two clusters share a name.
    draft = Draft(dice, draw_nodes(dice), platform_namespace=f"platform-{number}")
    for node in draft.nodes:
        node.managed = number % 2 == 1
    names = dice.sample(("web", "api", "reports", "billing", "worker"), 2 if dice.chance(0.2) else 1)
    namespaces = [f"{team}-{number}" for team in ("shop", "data")[: len(names)]]
    draft.setup += [make("Namespace", name) for name in (draft.platform_namespace, *namespaces)]
    background.add_classes(draft)
    background.add_services(draft, [draft.platform_namespace, draft.platform_namespace, *namespaces])
    if dice.chance(0.4):
        draft.first_workloads.append(background.make_agent(draft, "node-agent"))

    workloads = [_draw_workload(draft, namespace, name) for namespace, name in zip(namespaces, names, strict=True)]
    causes = {identify(workload.manifest()): _add_causes(draft, workload) for workload in workloads}
    return Scenario(f"{release}-{seed}-{number}", _list_steps(draft, workloads, release), causes)


def _draw_workload(draft: Draft, namespace: str, name: str) -> Workload:
    dice = draft.dice
    pod_spec = {"containers": [make_container(name, dice.choice((100, 100, 250, 400)), dice.choice((128, 256, 512)))]}
    workload = Workload(dice.weighted(_KINDS), namespace, name, pod_spec)
    match workload.kind:
        case "Deployment":
            workload.replicas = dice.randint(1, 5)
            workload.spec_fields = dict(dice.choice(_STRATEGIES))
        case "StatefulSet":
            workload.replicas = dice.randint(1, 3)
            workload.spec_fields = {"serviceName": name} | dice.maybe(0.3, {"podManagementPolicy": "Parallel"})
            if dice.chance(0.5):
                storage_causes.add_storage(draft, workload, dice.choice(("standard", None)))
        case "Job":
            workload.replicas = dice.weighted({1: 3, 2: 1, 3: 1})
    if workload.kind in ("Deployment", "StatefulSet"):
        background.maybe_add_budget(draft, workload, 0.2)
    if dice.chance(0.15):
        pod_spec["containers"].append(make_container("logger", 50, 64))
    background.maybe_use_class(draft, workload, "PriorityClass", 0.15)
    background.maybe_use_class(draft, workload, "RuntimeClass", 0.7)
    background.add_policies(draft, namespace)
    return workload


def _add_causes(draft: Draft, workload: Workload) -> list[str]:
    """Applies one or two causes, and returns their names."""
    weights = {name: cause.weight for name, cause in CAUSES.items() if workload.kind in cause.kinds}
    drawn = {draft.dice.weighted(weights) for _ in range(2 if draft.dice.chance(0.3) else 1)}
    if workload.kind in ("Deployment", "StatefulSet", "DaemonSet") and draft.dice.chance(0.25):
        draft.earlier_revisions[workload.name] = workload.manifest()
    names = [name for name in CAUSES if name in drawn]
    for name in names:
        CAUSES[name].apply(draft, workload)
    if workload.name in draft.earlier_revisions:
        workload.main_container["image"] = f"example.com/{workload.name}:1.1"
        if "rollout blocks itself" not in names:
            names.append(BAD_REVISION)
    return names


def _list_steps(draft: Draft, workloads: list[Workload], release: str) -> list[list[dict]]:
    if not all(node.ready for node in draft.nodes):  # such a cluster has never run anything
        draft.first_workloads.clear()
        draft.background.clear()
        draft.earlier_revisions.clear()
    for workload in draft.first_workloads + draft.background:
        for key in draft.tolerated_by_others:
            workload.tolerate(key=key, operator="Exists")
    oldest = [node.manifest(release) for node in draft.nodes if node.oldest]
    newer = [node.manifest(release) for node in draft.nodes if not node.oldest]
    first_workloads = [workload.manifest() for workload in draft.first_workloads]
    services = [workload.manifest() for workload in draft.background]
    cordoned = [
        replace(node, cordoned=True, taints=node.taints + draft.cordoned[node.name]).manifest(release)
        for node in draft.nodes
        if node.name in draft.cordoned
    ]
    if oldest:
        steps = [draft.setup + oldest + first_workloads, newer + services]
    else:
        steps = [draft.setup + newer + first_workloads + services]
    steps.append(list(draft.earlier_revisions.values()))
    steps.append(cordoned + list(draft.late_objects.values()))
    steps.append([workload.manifest() for workload in workloads])
    return [step for step in steps if step]
