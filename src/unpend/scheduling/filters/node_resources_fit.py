"""Every request, and the pod itself, must fit in what the node has left."""

from collections.abc import Iterator

from unpend.cluster.node_sets import NodeSet
from unpend.model.objects.devices import DeviceClass
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_requests, is_extended_resource
from unpend.scheduling.blockers import InsufficientResource, UncheckedRule
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.filter_scenario import FilterScenario


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    needs = {resource: amount for resource, amount in compute_requests(pod).items() if not _ignored(resource, context)}
    left_to_devices = {resource: _left_to_devices(resource, context) for resource in needs}
    pods_known = not cluster.why_unread(Pod)

    def shortfalls(scenario: FilterScenario) -> Iterator[FilterFailure]:
        room = scenario.free_resources if pods_known else None
        for resource, amount in needs.items():
            short = (room or cluster.allocatable).nodes_short_of(resource, amount) & ~left_to_devices[resource]
            if short & scenario.nodes:
                final = context.kube_version.preemption_skips_small_nodes and resource != "pods"
                too_small = cluster.allocatable.nodes_short_of(resource, amount) if final else 0
                yield FilterFailure(
                    short, InsufficientResource(resource, amount, room, scenario.arriving), resource, too_small
                )

    doubts = [
        FilterFailure(
            nodes,
            UncheckedRule(resource, "a DeviceClass may provide it", "device-claim", is_missing_data=False),
            resource,
        )
        for resource, nodes in left_to_devices.items()
        if nodes
    ]
    return PreparedFilter(doubts, shortfalls)


def _ignored(resource: str, context: FilterContext) -> bool:
    profile = context.profile
    listed = resource in profile.ignored_resources or resource.partition("/")[0] in profile.ignored_resource_groups
    return listed and is_extended_resource(resource)


def _left_to_devices(resource: str, context: FilterContext) -> NodeSet:
    """The nodes that have none of the resource, where a device could stand in for it."""
    cluster = context.cluster
    if not context.kube_version.devices_serve_extended_resources or "/" not in resource:
        return 0
    served = cluster.why_unread(DeviceClass) or any(
        resource in (one.spec.extended_resource_name, f"deviceclass.resource.kubernetes.io/{one.name}")
        for one in cluster.all(DeviceClass)
    )
    return cluster.allocatable.nodes_short_of(resource, 1) if served else 0
