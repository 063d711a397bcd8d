"""Causes that lie in other pods, the workload's own among them."""

from conformance.builders.nodes import GENERAL, POOL
from conformance.builders.workloads import Workload
from conformance.fixes.generator.background import make_agent, make_service
from conformance.fixes.generator.resource_causes import fill_oldest_node
from conformance.fixes.generator.scenario import REPLICATED_KINDS, Draft
from conformance.objects import HOSTNAME, ZONE

MAX_REPLICAS = 5


def take_host_port(draft: Draft, workload: Workload) -> None:
    port = draft.dice.choice((80, 8080, 9100))
    workload.use_host_port(port)
    if draft.dice.chance(0.3):
        workload.pod_spec["hostNetwork"] = True
    if workload.kind in REPLICATED_KINDS and draft.dice.chance(0.6):
        _outnumber_nodes(draft, workload)
    elif workload.kind == "DaemonSet" and draft.dice.chance(0.5):
        holder = make_service(draft, f"legacy-{len(draft.background)}", 100, 128, 1)
        holder.use_host_port(port)
        draft.background.append(holder)
    elif not any(neighbour.name == f"exporter-{port}" for neighbour in draft.background):
        holder = make_agent(draft, f"exporter-{port}")
        holder.use_host_port(port)
        draft.background.append(holder)


def add_anti_affinity(draft: Draft, workload: Workload) -> None:
    if workload.kind in REPLICATED_KINDS and draft.dice.chance(0.8):
        topology = draft.dice.weighted({HOSTNAME: 2, ZONE: 1})
        workload.require_pods("podAntiAffinity", workload.labels, topology)
        if topology == ZONE:
            workload.replicas = len(draft.zones) + 1
        else:
            _outnumber_nodes(draft, workload)
        return
    competitor = make_service(draft, f"database-{len(draft.background)}", 100, 256, max(len(draft.untainted_nodes), 1))
    competitor.require_pods("podAntiAffinity", competitor.labels, HOSTNAME)
    draft.background.append(competitor)
    repelled, other = draft.dice.choice(((workload, competitor), (workload, competitor), (competitor, workload)))
    repelled.require_pods("podAntiAffinity", other.labels, HOSTNAME, namespaces=[other.namespace])


def add_pod_affinity(draft: Draft, workload: Workload) -> None:
    mistake = draft.dice.choice(("misspelt", "other namespace", "full node"))
    if mistake == "full node":
        fill_oldest_node(draft)
        workload.require_pods("podAffinity", {"app": "search"}, HOSTNAME, namespaces=[draft.platform_namespace])
        return
    partner = make_service(draft, f"redis-{len(draft.background)}", 100, 256, 1)
    draft.background.append(partner)
    topology = draft.dice.choice((HOSTNAME, ZONE))
    if mistake == "misspelt":
        labels = {"app": partner.name.replace("redis", "reddis")}
        workload.require_pods("podAffinity", labels, topology, namespaces=[draft.platform_namespace])
    else:
        workload.require_pods("podAffinity", partner.labels, topology)


def add_spread(draft: Draft, workload: Workload) -> None:
    mistakes = {"missing label": 1}
    if workload.kind in REPLICATED_KINDS:
        mistakes["minDomains"] = 2
        if 0 < len(draft.untainted_nodes) < min(len(draft.nodes), MAX_REPLICAS):
            mistakes["tainted node"] = 5
    match draft.dice.weighted(mistakes):
        case "missing label":
            workload.spread(draft.dice.choice(("zone", "topology.kubernetes.io/rack")))
        case "minDomains":
            workload.spread(ZONE, minDomains=len(draft.zones) + 1)
            workload.replicas = draft.dice.randint(len(draft.zones) + 1, MAX_REPLICAS)
        case "tainted node":
            workload.spread(HOSTNAME)
            workload.replicas = draft.dice.randint(len(draft.untainted_nodes) + 1, MAX_REPLICAS)


def block_own_rollout(draft: Draft, workload: Workload) -> None:
    """Puts one replica on each node, such that a new one cannot start beside an old one."""
    nodes = draft.nodes_in(GENERAL)
    workload.replicas = len(nodes)
    if len(draft.untainted_nodes) > len(nodes):
        workload.select(POOL, GENERAL)
    match draft.dice.choice(("anti-affinity", "host port", "cpu")):
        case "anti-affinity":
            workload.require_pods("podAntiAffinity", workload.labels, HOSTNAME)
        case "host port":
            workload.use_host_port(8443)
        case "cpu":
            workload.request("cpu", f"{round(nodes[0].millicores * 0.55, -2):.0f}m")
    never_unavailable = {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
    workload.spec_fields = never_unavailable if len(nodes) > 3 or draft.dice.chance(0.5) else {}
    draft.remember_revision(workload)


def _outnumber_nodes(draft: Draft, workload: Workload) -> None:
    """Asks for more replicas than there are nodes to take them."""
    nodes = draft.untainted_nodes
    if len(nodes) >= MAX_REPLICAS:
        workload.select(POOL, GENERAL)
        nodes = draft.nodes_in(GENERAL)
    workload.replicas = len(nodes) + 1
