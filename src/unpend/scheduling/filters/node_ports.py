"""Two pods on one node cannot bind the same host port."""

from collections.abc import Iterable

from unpend.cluster.node_sets import to_node_set
from unpend.model.objects.pods import ContainerPort, Pod
from unpend.scheduling.blockers import HostPortInUse
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.filter_scenario import FilterScenario

_ANY_ADDRESS = "0.0.0.0"  # noqa: S104


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    usages = [_PortUsage(port, context) for port in _list_host_ports(pod, context)]
    if not usages:
        return PreparedFilter()
    return PreparedFilter(find_dynamic_failures=lambda scenario: [usage.find_failure(scenario) for usage in usages])


class _PortUsage:
    """Where other pods hold one of the host ports that the pod wants."""

    def __init__(self, port: ContainerPort, context: FilterContext) -> None:
        self._port = port
        self._context = context
        self._holders: dict[int, list[Pod]] = {}
        for pod in context.cluster.assigned_pods.find_by_host_port(port.host_port):
            if self._find_conflicting_ports([pod]):
                node = context.cluster.nodes.position[pod.spec.node_name]
                self._holders.setdefault(node, []).append(pod)
        self._occupied_nodes = to_node_set(self._holders)
        self._blocker = HostPortInUse(port, self._holders)

    def find_failure(self, scenario: FilterScenario) -> FilterFailure:
        occupied = self._occupied_nodes
        changed_nodes = (self._holders.keys() & scenario.leaving.keys()).union(scenario.arriving)
        for node in changed_nodes:
            if self._is_held_on(node, scenario):
                occupied |= 1 << node
            else:
                occupied &= ~(1 << node)
        return FilterFailure(occupied, self._blocker)

    def _is_held_on(self, node: int, scenario: FilterScenario) -> bool:
        # The scheduler keeps a set of ports, so a pod that leaves frees one even if another pod has it too.
        held = self._find_conflicting_ports(self._holders.get(node, ()))
        held -= self._find_conflicting_ports(scenario.leaving.get(node, ()))
        held |= self._find_conflicting_ports([*scenario.reprieved, *scenario.arriving.get(node, ())])
        return bool(held)

    def _find_conflicting_ports(self, pods: Iterable[Pod]) -> set[ContainerPort]:
        ports = (port for pod in pods for port in _list_host_ports(pod, self._context))
        return {port for port in ports if _is_conflict(self._port, port)}


def _is_conflict(port: ContainerPort, other_port: ContainerPort) -> bool:
    if port.host_port != other_port.host_port or port.protocol != other_port.protocol:
        return False
    return port.host_ip == other_port.host_ip or _ANY_ADDRESS in (port.host_ip, other_port.host_ip)


def _list_host_ports(pod: Pod, context: FilterContext) -> list[ContainerPort]:
    """The pod's host ports, with the default address and protocol filled in."""
    containers = list(pod.spec.containers)
    if context.kube_version.counts_sidecar_ports:
        containers += [container for container in pod.spec.init_containers if container.is_sidecar]
    return [
        ContainerPort(port.host_port, port.host_ip or _ANY_ADDRESS, port.protocol or "TCP")
        for container in containers
        for port in container.ports
        if port.host_port > 0
    ]
