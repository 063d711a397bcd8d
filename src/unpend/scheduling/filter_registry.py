"""The one list of the filters that are simulated."""

from collections.abc import Callable

from unpend.model.objects.pods import Pod
from unpend.scheduling.filter_interface import FilterContext, PreparedFilter
from unpend.scheduling.filters import (
    dynamic_resources,
    inter_pod_affinity,
    node_affinity,
    node_declared_features,
    node_name,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    node_volume_limits,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)

# By plugin name, in the order of kube-scheduler's default profile. The order decides which failure it reports.
FILTERS: dict[str, Callable[[Pod, FilterContext], PreparedFilter]] = {
    "NodeUnschedulable": node_unschedulable.prepare,
    "NodeName": node_name.prepare,
    "TaintToleration": taint_toleration.prepare,
    "NodeAffinity": node_affinity.prepare,
    "NodePorts": node_ports.prepare,
    "NodeResourcesFit": node_resources_fit.prepare,
    "VolumeRestrictions": volume_restrictions.prepare,
    "NodeVolumeLimits": node_volume_limits.prepare,
    "VolumeBinding": volume_binding.prepare,
    "VolumeZone": volume_zone.prepare,
    "PodTopologySpread": pod_topology_spread.prepare,
    "InterPodAffinity": inter_pod_affinity.prepare,
    "DynamicResources": dynamic_resources.prepare,
    "NodeDeclaredFeatures": node_declared_features.prepare,
}
