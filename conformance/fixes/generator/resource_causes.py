"""Causes that lie in a lack of resources, on nodes or in a quota."""

from conformance.builders.nodes import GENERAL, GPU_POOL, POOL, SPOT_POOL, Node
from conformance.builders.workloads import Workload, make_container
from conformance.fixes.generator.background import AGENT_MILLICORES, make_service
from conformance.fixes.generator.node_causes import confine_to_nodes
from conformance.fixes.generator.scenario import Draft
from conformance.fixes.generator.storage_causes import add_storage
from conformance.objects import HOSTNAME, make


def request_too_much(draft: Draft, workload: Workload) -> None:
    dice = draft.dice
    resource = dice.weighted({"cpu": 3, "memory": 2})
    largest = max(node.millicores if resource == "cpu" else node.mebibytes for node in draft.workers)
    unit = "m" if resource == "cpu" else "Mi"

    def scale_largest_node(factor: float) -> dict:
        return {resource: f"{round(largest * factor / 100) * 100}{unit}"}

    too_much = scale_largest_node(dice.choice((1.04, 1.04, 1.3, 2.1)))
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
            proxy["resources"]["requests"] |= scale_largest_node(0.45)
            workload.pod_spec["initContainers"] = [proxy]
            workload.request(resource, scale_largest_node(0.6)[resource])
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


def outgrow_nodes(draft: Draft, workload: Workload) -> None:
    workload.main_container.get("resources", {}).pop("limits", None)
    if draft.dice.chance(0.5):
        workload.request("cpu", str(draft.dice.choice((4, 6))))
    else:
        workload.request("memory", draft.dice.choice(("16Gi", "20Gi")))


def slip_unit(draft: Draft, workload: Workload) -> None:
    resource, quantity = draft.dice.choice((("memory", "512Gi"), ("memory", "256G"), ("cpu", "500"), ("cpu", "100")))
    workload.request(resource, quantity)
    resources = workload.main_container["resources"]
    if resource in resources.get("limits", {}) or draft.dice.chance(0.5):
        resources["limits"] = resources.get("limits", {}) | {resource: quantity}


def leave_room_only_on_reserved_nodes(draft: Draft, workload: Workload) -> None:
    """The easy way out is then a toleration, which puts data on a spot node or ordinary work on a GPU node."""
    pool = draft.dice.weighted({SPOT_POOL: 2, GPU_POOL: 1})
    draft.add_reserved_pool(pool)
    if pool == SPOT_POOL and workload.kind != "StatefulSet":
        add_storage(draft, workload, "standard")
    fill_pool(draft, workload)


def fill_pool(draft: Draft, workload: Workload) -> None:
    """Gives each node a large pod, so that the workload would fit only on an empty one."""
    nodes = draft.nodes_in(GENERAL)
    neighbour = make_service(draft, f"indexer-{len(draft.background)}", nodes[0].millicores * 0.55, 1024, len(nodes))
    if draft.dice.chance(0.5) or len(draft.untainted_nodes) > len(nodes):
        neighbour.select(POOL, GENERAL)
        confine_to_nodes(draft, workload, POOL, GENERAL)
    draft.background.insert(0, neighbour)
    workload.request("cpu", f"{round(nodes[0].millicores * draft.dice.choice((0.46, 0.52)), -2):.0f}m")


def fill_oldest_node(draft: Draft) -> Node:
    node = draft.nodes_in(GENERAL)[0]
    if not node.oldest:
        node.oldest = True
        free_millicores = node.millicores - AGENT_MILLICORES - draft.dice.choice((0, 10, 40))
        share = draft.dice.choice((0.3, 0.5, 0.7))
        replicas = draft.dice.randint(1, 3)
        draft.first_workloads.append(make_service(draft, "search", free_millicores * share, 1024, 1))
        draft.first_workloads.append(
            make_service(draft, "queue", free_millicores * (1 - share) / replicas, 256, replicas)
        )
    return node


def pin_to_full_node(draft: Draft, workload: Workload) -> None:
    _pin_to_node(draft, workload, fill_oldest_node(draft))


def exhaust_pod_count(draft: Draft, workload: Workload) -> None:
    node = draft.nodes_in(GENERAL)[0]
    if not node.oldest:
        node.oldest = True
        draft.first_workloads += [
            make_service(draft, name, 50, 64, draft.dice.randint(2, 3)) for name in ("search", "queue")
        ]
    node.max_pods = sum(neighbour.replicas for neighbour in draft.first_workloads)
    _pin_to_node(draft, workload, node)


def exhaust_quota(draft: Draft, workload: Workload) -> None:
    neighbours = [neighbour for neighbour in draft.background if neighbour.namespace == workload.namespace]
    desired = len(draft.untainted_nodes) if workload.kind == "DaemonSet" else workload.replicas
    allowed = draft.dice.randrange(max(desired, 1))
    name, resource, unit = draft.dice.choice(
        (("pods", None, ""), ("requests.cpu", "cpu", "m"), ("requests.memory", "memory", "Mi"))
    )

    def count_use(user: Workload) -> int:
        if resource is None:
            return 1
        digits = user.main_container["resources"].get("requests", {}).get(resource, "100").rstrip("mMGi")
        return int(digits)

    used = sum(count_use(neighbour) * neighbour.replicas for neighbour in neighbours)
    hard = used + count_use(workload) * allowed + count_use(workload) // 2
    draft.add_late(make("ResourceQuota", "team", workload.namespace, spec={"hard": {name: f"{hard}{unit}"}}))


def _pin_to_node(draft: Draft, workload: Workload, node: Node) -> None:
    if workload.kind != "DaemonSet":  # whose pods are pinned already
        confine_to_nodes(draft, workload, HOSTNAME, node.name)
