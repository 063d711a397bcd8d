"""The pods that a cluster needs for itself, and why one would not fit its pool."""

from unpend.diagnosis.findings import Finding
from unpend.diagnosis.grouping import groups
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import amount, continued, resource_name
from unpend.model.node_roles import INSTANCE_TYPE, is_control_plane
from unpend.model.node_sets import members
from unpend.model.pods import Pod
from unpend.pools.sizes import size_of
from unpend.scheduling.blockers import Insufficient
from unpend.scheduling.selection import selected


def is_add_on(setting: Setting, found: Finding) -> bool:
    defined = setting.fleet.definition.add_ons if setting.fleet else ()
    return found.entry.namespace in ("kube-system", *(one.manifest["metadata"].get("namespace") for one in defined))


def explain(setting: Setting, found: Finding) -> None:
    """Opens with the arithmetic: machine, reserved, left, asked."""
    pod, entry, fleet, nodes = found.subject, found.entry, setting.fleet, setting.cluster.nodes
    judgement = setting.judge(pod) if isinstance(pod, Pod) and entry.verdict == "unschedulable" else None
    if not judgement or not fleet or not (nearest := groups(judgement)[:1]):
        return
    meant = selected(judgement.pod, nodes)
    where = "control plane" if meant and all(is_control_plane(nodes[at]) for at in members(meant)) else "node"
    opening = f"{entry.owner.name if entry.owner else entry.name} fits no {where}"
    node, live = nearest[0].nearest, fleet.holding(nearest[0].nearest)
    short = [one for one in nearest[0].blockers if isinstance(one, Insufficient) and one.resource in ("cpu", "memory")]
    size = size_of(fleet, live, live.pool.machine_type) if live else None
    if not size or not short or not short[0].room or size.whole(short[0].resource) == size.left(short[0].resource):
        entry.summary = f"{opening}: {continued(entry.summary)}"
        return
    resource = short[0].resource
    whole, left, free = size.whole(resource), size.left(resource), short[0].room.free(resource, node)
    machine = nodes[node].metadata.labels.get(INSTANCE_TYPE, "machine")
    taken = f", other pods hold {amount(resource, left - free)} of that" if free < left else ""
    arithmetic = (
        f"a {machine} has {amount(resource, whole)} {resource_name(resource)}, the kubelet reserves "
        f"{amount(resource, whole - left, round_up=True)}, which leaves {'at most ' * size.estimated}"
        f"{amount(resource, left)}{taken}, and the pod asks for {amount(resource, short[0].needed, round_up=True)}."
    )
    entry.summary = f"{opening}: {arithmetic}" + (f" {entry.summary}" if len(nearest[0].blockers) > 1 else "")
