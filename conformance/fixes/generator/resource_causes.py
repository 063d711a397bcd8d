"""Trouble with room: on nodes, and in a quota."""

from conformance.builders.nodes import GENERAL, POOL, Node
from conformance.builders.workloads import Workload, make_container
from conformance.fixes.generator.background import AGENT_MILLICORES, service
from conformance.fixes.generator.node_causes import confine
from conformance.fixes.generator.scenario import Draft
from conformance.objects import HOSTNAME, make


def requests_too_large(draft: Draft, workload: Workload) -> None:
    dice = draft.dice
    resource = dice.weighted({"cpu": 3, "memory": 2})
    most = max(node.millicores if resource == "cpu" else node.mebibytes for node in draft.workers)

    def times_largest_node(factor: float) -> dict:
        return {resource: f"{round(most * factor / 100) * 100}{'m' if resource == 'cpu' else 'Mi'}"}

    too_much = times_largest_node(dice.choice((1.04, 1.04, 1.3, 2.1)))
    match dice.weighted({"main": 4, "init": 2, "sidecar": 2, "limits": 2, "defaults": 2, "unit": 1, "disk": 1}):
        case "main":
            workload.request(resource, too_much[resource])
            if dice.chance(0.4):
                workload.main_container["resources"]["limits"] = too_much
        case "init":
            migrate = make_container("migrate")
            migrate["resources"]["requests"] |= too_much
            workload.pod_spec["initContainers"] = [migrate]
        case "sidecar":
            proxy = make_container("proxy") | {"restartPolicy": "Always"}
            proxy["resources"]["requests"] |= times_largest_node(0.45)
            workload.pod_spec["initContainers"] = [proxy]
            workload.request(resource, times_largest_node(0.6)[resource])
        case "limits":
            workload.main_container["resources"] = {
                "limits": workload.main_container["resources"]["requests"] | too_much
            }
        case "defaults":
            workload.main_container["resources"] = {}
            limit = {"type": "Container", "default": {"cpu": "500m", "memory": "1Gi"} | too_much}
            draft.add_late(make("LimitRange", "defaults", workload.namespace, spec={"limits": [limit]}))
        case "unit":
            workload.request(resource, "250" if resource == "cpu" else "128Gi")
        case "disk":
            workload.request("ephemeral-storage", "50Gi")


def crowded_pool(draft: Draft, workload: Workload) -> None:
    """The pod would fit on an empty node, but each node has a large tenant."""
    nodes = draft.pool()
    tenant = service(draft, f"indexer-{len(draft.background)}", nodes[0].millicores * 0.55, 1024, len(nodes))
    if draft.dice.chance(0.5) or len(draft.open_nodes) > len(nodes):
        tenant.select(POOL, GENERAL)
        confine(draft, workload, POOL, GENERAL)
    draft.background.insert(0, tenant)
    workload.request("cpu", f"{round(nodes[0].millicores * draft.dice.choice((0.46, 0.52)), -2):.0f}m")


def fill_oldest_node(draft: Draft) -> Node:
    node = draft.pool()[0]
    if not node.oldest:
        node.oldest = True
        room = node.millicores - AGENT_MILLICORES - draft.dice.choice((0, 10, 40))
        first, replicas = draft.dice.choice((0.3, 0.5, 0.7)), draft.dice.randint(1, 3)
        draft.tenants.append(service(draft, "search", room * first, 1024, 1))
        draft.tenants.append(service(draft, "queue", room * (1 - first) / replicas, 256, replicas))
    return node


def full_node(draft: Draft, workload: Workload) -> None:
    _pin(draft, workload, fill_oldest_node(draft))


def pod_count(draft: Draft, workload: Workload) -> None:
    node = draft.pool()[0]
    if not node.oldest:
        node.oldest = True
        draft.tenants += [service(draft, name, 50, 64, draft.dice.randint(2, 3)) for name in ("search", "queue")]
    node.max_pods = sum(tenant.replicas for tenant in draft.tenants)
    _pin(draft, workload, node)


def exhausted_quota(draft: Draft, workload: Workload) -> None:
    neighbours = [each for each in draft.background if each.namespace == workload.namespace]
    wanted = len(draft.open_nodes) if workload.kind == "DaemonSet" else workload.replicas
    allowed = draft.dice.randrange(max(wanted, 1))
    name, resource, unit = draft.dice.choice(
        (("pods", None, ""), ("requests.cpu", "cpu", "m"), ("requests.memory", "memory", "Mi"))
    )

    def use(each: Workload) -> int:
        if resource is None:
            return 1
        digits = each.main_container["resources"].get("requests", {}).get(resource, "100").rstrip("mMGi")
        return int(digits)

    hard = sum(use(each) * each.replicas for each in neighbours) + use(workload) * allowed
    spare = use(workload) // 2
    draft.add_late(make("ResourceQuota", "team", workload.namespace, spec={"hard": {name: f"{hard + spare}{unit}"}}))


def _pin(draft: Draft, workload: Workload, node: Node) -> None:
    if workload.kind != "DaemonSet":  # whose pods are pinned already
        confine(draft, workload, HOSTNAME, node.name)
