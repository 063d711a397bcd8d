"""A bound volume that no node can reach: its zone has no node, or the node that held it is gone."""

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.causes import SharedCause
from unpend.diagnosis.volumes.problems import VolumeProblem, VolumeRemedy
from unpend.model.objects.nodes import HOSTNAME_LABEL, ZONE_LABEL
from unpend.model.objects.pods import Pod
from unpend.model.selectors import NodeSelector, Requirement
from unpend.scheduling.blockers import Blocker, VolumeInOtherZone, VolumeNodeAffinityMismatch
from unpend.text.english import format_list
from unpend.text.notes import NoteKind

_TopologyBlocker = VolumeNodeAffinityMismatch | VolumeInOtherZone
# Drivers have labels of their own for a zone or a node, such as topology.ebs.csi.aws.com/zone.
_ZONE_KEY_ENDINGS = ("zone", "location")
_NODE_KEY_ENDINGS = ("hostname", "node", "nodename", "nodeid")


def explain_unreachable_volume(cluster: Cluster, pod: Pod, blocker: _TopologyBlocker) -> VolumeProblem:
    """For a blocker that holds on every node."""
    opening = f"claim {blocker.claim} is bound to volume {blocker.volume.name}"
    unmet = [rule for rule in _list_requirements(blocker) if not cluster.nodes.match_requirement(rule)]
    for rule in unmet:
        if rule.operator != "In":
            continue
        if _lacks_drivers_label(cluster, rule):
            return _explain_missing_label(opening, blocker, rule)
        if rule.key.lower().endswith(_NODE_KEY_ENDINGS):
            return _explain_lost_node(opening, pod, blocker, format_list(rule.values, last="or"))
        if rule.key.lower().endswith(_ZONE_KEY_ENDINGS):
            return _explain_empty_zone(cluster, opening, blocker, rule)
    return VolumeProblem(
        f"{opening}, which needs a node with {blocker.wanted}, and there is none",
        blocker.code,
        "no node can reach its volume",
        (VolumeRemedy(f"Add a node with {blocker.wanted}. The node affinity of a volume cannot be changed."),),
    )


def list_wanted_zones(blocker: Blocker) -> list[str]:
    """The zones that a bound volume asks for. Empty for a blocker of any other kind."""
    if not isinstance(blocker, _TopologyBlocker):
        return []
    rules = [rule for rule in _list_requirements(blocker) if rule.operator == "In" and rule.key.endswith("/zone")]
    return [zone for rule in rules for zone in rule.values]


def _list_requirements(blocker: _TopologyBlocker) -> list[Requirement]:
    if isinstance(blocker.wanted, NodeSelector):
        return [rule for term in blocker.wanted.node_selector_terms for rule in term.match_expressions]
    return [blocker.wanted]


def _lacks_drivers_label(cluster: Cluster, rule: Requirement) -> bool:
    """Whether the node that it names is there, or no node has the label although one is in that zone."""
    if rule.key.lower().endswith(_NODE_KEY_ENDINGS) and any(map(cluster.nodes.named, rule.values)):
        return True
    if cluster.nodes.by_label(rule.key).nodes_with_domain:
        return False
    known = (cluster.nodes.by_label(key).domains for key in (ZONE_LABEL, HOSTNAME_LABEL))
    return any(value in domains for domains in known for value in rule.values)


def _explain_missing_label(opening: str, blocker: _TopologyBlocker, rule: Requirement) -> VolumeProblem:
    source = blocker.volume.spec.csi
    driver = source.driver if source else "the volume's CSI driver"
    advice = f"The node plugin of {driver} usually sets that label. Install it, or see that it runs on those nodes."
    return VolumeProblem(
        f"{opening}, which needs a node with {rule}; there are nodes in that place, but none has the label",
        blocker.code,
        f"its volume's node lacks the label {rule.key}",
        (VolumeRemedy(advice),),
        SharedCause(f"Their volumes need the label {rule.key}, which their nodes lack."),
    )


def _explain_empty_zone(cluster: Cluster, opening: str, blocker: _TopologyBlocker, rule: Requirement) -> VolumeProblem:
    zone = format_list(rule.values, last="or")
    others = format_list(sorted(cluster.nodes.by_label(rule.key).domains))
    where = f"zone {zone}, where the cluster has no node" + (f" (its nodes are in {others})" if others else "")
    add_node = f"Add a node in zone {zone}, best from a pool of that zone alone, so that it is replaced there."
    restore = "A volume cannot leave its zone: to run elsewhere, restore a snapshot of it into a new claim."
    return VolumeProblem(
        f"{opening} in {where}",
        blocker.code,
        f"its volume is in {zone}, which has no node",
        (VolumeRemedy(add_node, kind=NoteKind.UNCHECKED_FIX), VolumeRemedy(restore)),
        SharedCause(f"Their volumes are in {where}."),
    )


def _explain_lost_node(opening: str, pod: Pod, blocker: _TopologyBlocker, node_name: str) -> VolumeProblem:
    remedies = [
        VolumeRemedy(f"The data is on that machine. If it still exists, join it again under the name {node_name}.")
    ]
    text = "Only if the data is lost for good, or the program can rebuild it, start again with an empty volume"
    if pod.controller and pod.controller.kind == "StatefulSet" and blocker.claim.endswith(f"-{pod.name}"):
        arguments = ("delete", f"persistentvolumeclaim/{blocker.claim}", f"pod/{pod.name}")
        remedies.append(
            VolumeRemedy(f"{text}. The StatefulSet makes the claim and the pod again:", arguments, pod.namespace)
        )
    else:
        remedies.append(VolumeRemedy(f"{text}: delete claim {blocker.claim}, and create it again."))
    return VolumeProblem(
        f"{opening} on node {node_name}, which is no longer in the cluster",
        blocker.code,
        f"its volume is on {node_name}, which is gone",
        tuple(remedies),
        SharedCause(f"Their volumes are on node {node_name}, which is no longer in the cluster."),
    )
