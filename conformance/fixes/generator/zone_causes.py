"""Causes that lie in a zone that is down, or that has no node."""

from conformance.builders.nodes import GENERAL, Node
from conformance.builders.workloads import Workload
from conformance.fixes.generator.node_causes import confine_to_nodes
from conformance.fixes.generator.scenario import REPLICATED_KINDS, Draft
from conformance.fixes.generator.storage_causes import add_volume_in_zone
from conformance.objects import ZONE

_LOST_ZONE = "eu-west-1d"
_EMPTY_ZONE = "eu-west-1e"


def lose_zone(draft: Draft, workload: Workload) -> None:
    sibling = draft.nodes_in(GENERAL)[0]
    draft.lost_nodes = [
        Node(f"{GENERAL}-lost-{number}", GENERAL, _LOST_ZONE, sibling.instance_type, reachable=False)
        for number in (1, 2)
    ]
    ties = {"selector": 1, "volume": 1}
    if workload.kind in REPLICATED_KINDS:
        ties |= {"spread": 3, "anti-affinity": 1}
    match draft.dice.weighted(ties):
        case "selector":
            confine_to_nodes(draft, workload, ZONE, _LOST_ZONE)
        case "volume":
            add_volume_in_zone(draft, workload, _LOST_ZONE)
        case "spread":
            workload.spread(ZONE)
            workload.replicas = len(draft.zones) + draft.dice.randint(1, 2)
        case _:
            workload.require_pods("podAntiAffinity", workload.labels, ZONE)
            workload.replicas = len(draft.zones) + 1


def leave_volume_in_empty_zone(draft: Draft, workload: Workload) -> None:
    add_volume_in_zone(draft, workload, _EMPTY_ZONE)
