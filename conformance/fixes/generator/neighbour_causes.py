"""Trouble with other pods, the workload's own among them."""

from conformance.builders.nodes import GENERAL, POOL
from conformance.builders.workloads import Workload
from conformance.fixes.generator.background import agent, service
from conformance.fixes.generator.resource_causes import fill_oldest_node
from conformance.fixes.generator.scenario import Draft
from conformance.objects import HOSTNAME, ZONE

MOST_REPLICAS = 5
_REPLICATED = ("Deployment", "StatefulSet", "Job")


def host_port(draft: Draft, workload: Workload) -> None:
    port = draft.dice.choice((80, 8080, 9100))
    workload.use_host_port(port)
    if draft.dice.chance(0.3):
        workload.pod_spec["hostNetwork"] = True
    if workload.kind in _REPLICATED and draft.dice.chance(0.6):
        _outnumber(draft, workload)
    elif workload.kind == "DaemonSet" and draft.dice.chance(0.5):
        holder = service(draft, f"legacy-{len(draft.background)}", 100, 128, 1)
        holder.use_host_port(port)
        draft.background.append(holder)
    elif not any(each.name == f"exporter-{port}" for each in draft.background):
        holder = agent(draft, f"exporter-{port}")
        holder.use_host_port(port)
        draft.background.append(holder)


def anti_affinity(draft: Draft, workload: Workload) -> None:
    if workload.kind in _REPLICATED and draft.dice.chance(0.8):
        topology = draft.dice.weighted({HOSTNAME: 2, ZONE: 1})
        workload.require_pods("podAntiAffinity", workload.labels, topology)
        if topology == ZONE:
            workload.replicas = len(draft.zones) + 1
        else:
            _outnumber(draft, workload)
        return
    rival = service(draft, f"database-{len(draft.background)}", 100, 256, max(len(draft.open_nodes), 1))
    rival.require_pods("podAntiAffinity", rival.labels, HOSTNAME)
    draft.background.append(rival)
    shy, other = draft.dice.choice(((workload, rival), (workload, rival), (rival, workload)))
    shy.require_pods("podAntiAffinity", other.labels, HOSTNAME, namespaces=[other.namespace])


def pod_affinity(draft: Draft, workload: Workload) -> None:
    slip = draft.dice.choice(("misspelt", "other namespace", "full node"))
    if slip == "full node":
        fill_oldest_node(draft)
        workload.require_pods("podAffinity", {"app": "search"}, HOSTNAME, namespaces=[draft.platform])
        return
    partner = service(draft, f"redis-{len(draft.background)}", 100, 256, 1)
    draft.background.append(partner)
    topology = draft.dice.choice((HOSTNAME, ZONE))
    if slip == "misspelt":
        labels = {"app": partner.name.replace("redis", "reddis")}
        workload.require_pods("podAffinity", labels, topology, namespaces=[draft.platform])
    else:
        workload.require_pods("podAffinity", partner.labels, topology)


def spread(draft: Draft, workload: Workload) -> None:
    slips = {"missing label": 1}
    if workload.kind in _REPLICATED:
        slips["minDomains"] = 2
        if 0 < len(draft.open_nodes) < min(len(draft.nodes), MOST_REPLICAS):
            slips["tainted node"] = 5
    match draft.dice.weighted(slips):
        case "missing label":
            workload.spread(draft.dice.choice(("zone", "topology.kubernetes.io/rack")))
        case "minDomains":
            workload.spread(ZONE, minDomains=len(draft.zones) + 1)
            workload.replicas = draft.dice.randint(len(draft.zones) + 1, MOST_REPLICAS)
        case "tainted node":
            workload.spread(HOSTNAME)
            workload.replicas = draft.dice.randint(len(draft.open_nodes) + 1, MOST_REPLICAS)


def rollout_blocks_itself(draft: Draft, workload: Workload) -> None:
    """One replica runs on each node, and a new one cannot start beside an old one."""
    nodes = draft.pool()
    workload.replicas = len(nodes)
    if len(draft.open_nodes) > len(nodes):
        workload.select(POOL, GENERAL)
    match draft.dice.choice(("anti-affinity", "host port", "room")):
        case "anti-affinity":
            workload.require_pods("podAntiAffinity", workload.labels, HOSTNAME)
        case "host port":
            workload.use_host_port(8443)
        case "room":
            workload.request("cpu", f"{round(nodes[0].millicores * 0.55, -2):.0f}m")
    careful = {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
    workload.spec_fields = careful if len(nodes) > 3 or draft.dice.chance(0.5) else {}
    draft.earlier[workload.name] = workload.manifest()


def _outnumber(draft: Draft, workload: Workload) -> None:
    """Asks for more replicas than there are nodes to take them."""
    nodes = draft.open_nodes
    if len(nodes) >= MOST_REPLICAS:
        workload.select(POOL, GENERAL)
        nodes = draft.pool()
    workload.replicas = len(nodes) + 1
