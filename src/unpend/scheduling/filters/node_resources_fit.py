"""Every request, and the pod itself, must fit in what the node has left."""

from collections.abc import Iterator

from unpend.model.devices import DeviceClass
from unpend.model.node_sets import NodeSet
from unpend.model.pods import Pod
from unpend.model.requests import is_extended, requests
from unpend.scheduling.blockers import Insufficient, Unchecked
from unpend.scheduling.checks import Check, Context, Failure
from unpend.scheduling.scenarios import Scenario


def prepare(pod: Pod, context: Context) -> Check:
    cluster = context.cluster
    needs = {resource: amount for resource, amount in requests(pod).items() if not _ignored(resource, context)}
    left_to_devices = {resource: _left_to_devices(resource, context) for resource in needs}
    pods_known = not cluster.gap(Pod)

    def shortfalls(scenario: Scenario) -> Iterator[Failure]:
        room = scenario.room if pods_known else None
        for resource, amount in needs.items():
            short = (room or cluster.allocatable).short_of(resource, amount) & ~left_to_devices[resource]
            if short & scenario.nodes:
                final = context.release.oversize_is_final and resource != "pods"
                too_small = cluster.allocatable.short_of(resource, amount) if final else 0
                yield Failure(short, Insufficient(resource, amount, room, scenario.arriving), resource, too_small)

    doubts = [
        Failure(nodes, Unchecked(resource, "a DeviceClass may provide it", "device-claim", unseen=False), resource)
        for resource, nodes in left_to_devices.items()
        if nodes
    ]
    return Check(doubts, shortfalls)


def _ignored(resource: str, context: Context) -> bool:
    profile = context.profile
    listed = resource in profile.ignored_resources or resource.partition("/")[0] in profile.ignored_resource_groups
    return listed and is_extended(resource)


def _left_to_devices(resource: str, context: Context) -> NodeSet:
    """The nodes that have none of the resource, where a device could stand in for it."""
    cluster = context.cluster
    if not context.release.devices_serve_extended_resources or "/" not in resource:
        return 0
    served = cluster.gap(DeviceClass) or any(
        resource in (one.spec.extended_resource_name, f"deviceclass.resource.kubernetes.io/{one.name}")
        for one in cluster.all(DeviceClass)
    )
    return cluster.allocatable.short_of(resource, 1) if served else 0
