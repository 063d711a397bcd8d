"""The pods that a cluster needs for itself, and why one would not fit its pool."""

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL, is_control_plane
from unpend.cluster.node_sets import positions_in
from unpend.diagnosis.blocked_nodes import group_blocked_nodes
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.setting import Setting
from unpend.model.objects.pods import Pod
from unpend.pools.node_sizes import estimate_node_size
from unpend.scheduling.blockers import InsufficientResource
from unpend.scheduling.node_selection import find_nodes_selected_by
from unpend.text.english import format_amount, format_resource, lower_first


def is_add_on(setting: Setting, found: Finding) -> bool:
    defined = setting.fleet.definitions.add_ons if setting.fleet else ()
    return found.entry.namespace in ("kube-system", *(one.manifest["metadata"].get("namespace") for one in defined))


def explain_unschedulable_add_on(setting: Setting, found: Finding) -> None:
    """Opens with the arithmetic: machine, reserved, left, asked."""
    pod, entry, fleet, nodes = found.subject, found.entry, setting.fleet, setting.cluster.nodes
    judgement = setting.judge(pod) if isinstance(pod, Pod) and entry.verdict == "unschedulable" else None
    if not judgement or not fleet or not (nearest := group_blocked_nodes(judgement)[:1]):
        return
    meant = find_nodes_selected_by(judgement.pod, nodes)
    where = "control plane" if meant and all(is_control_plane(nodes[at]) for at in positions_in(meant)) else "node"
    opening = f"{entry.owner.name if entry.owner else entry.name} fits no {where}"
    node, live = nearest[0].closest_node, fleet.pool_of_node(nearest[0].closest_node)
    short = [
        one
        for one in nearest[0].blockers
        if isinstance(one, InsufficientResource) and one.resource in ("cpu", "memory")
    ]
    size = estimate_node_size(fleet, live, live.spec.machine_type) if live else None
    if (
        not size
        or not short
        or not short[0].free_resources
        or size.capacity_of(short[0].resource) == size.allocatable_of(short[0].resource)
    ):
        entry.summary = f"{opening}: {lower_first(entry.summary)}"
        return
    resource = short[0].resource
    whole, left, free = (
        size.capacity_of(resource),
        size.allocatable_of(resource),
        short[0].free_resources.amount_on(resource, node),
    )
    machine = nodes[node].metadata.labels.get(INSTANCE_TYPE_LABEL, "machine")
    taken = f", other pods hold {format_amount(resource, left - free)} of that" if free < left else ""
    arithmetic = (
        f"a {machine} has {format_amount(resource, whole)} {format_resource(resource)}, the kubelet reserves "
        f"{format_amount(resource, whole - left, round_up=True)}, which leaves {'at most ' * size.is_estimated}"
        f"{format_amount(resource, left)}{taken}, and the pod asks for {format_amount(resource, short[0].needed, round_up=True)}."
    )
    entry.summary = f"{opening}: {arithmetic}" + (f" {entry.summary}" if len(nearest[0].blockers) > 1 else "")
