"""Two pods on one node cannot bind the same host port."""

from collections.abc import Iterable

from unpend.cluster.node_sets import NodeSet, to_node_set
from unpend.model.objects.pods import ContainerPort, Pod
from unpend.scheduling.blockers import HostPortInUse
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.filter_scenario import FilterScenario

_ANY_ADDRESS = "0.0.0.0"  # noqa: S104


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    contests = [_Contest(port, context) for port in _host_ports(pod, context)]
    if not contests:
        return PreparedFilter()
    return PreparedFilter(
        find_dynamic_failures=lambda scenario: [FilterFailure(one.lost(scenario), one.blocker) for one in contests]
    )


class _Contest:
    def __init__(self, port: ContainerPort, context: FilterContext) -> None:
        self._port, self._context = port, context
        self._holders: dict[int, list[Pod]] = {}
        for other in context.cluster.assigned_pods.find_by_host_port(port.host_port):
            if self._clashing([other]):
                self._holders.setdefault(context.cluster.nodes.position[other.spec.node_name], []).append(other)
        self._taken = to_node_set(self._holders)
        self.blocker = HostPortInUse(port, self._holders)

    def lost(self, scenario: FilterScenario) -> NodeSet:
        taken = self._taken
        for node in {*(self._holders.keys() & scenario.leaving.keys()), *scenario.arriving}:
            # The scheduler keeps a set of bindings, so a pod that leaves frees one even if another pod has it too.
            held = self._clashing(self._holders.get(node, ())) - self._clashing(scenario.leaving.get(node, ()))
            held |= self._clashing([*scenario.reprieved, *scenario.arriving.get(node, ())])
            taken = taken | 1 << node if held else taken & ~(1 << node)
        return taken

    def _clashing(self, pods: Iterable[Pod]) -> set[ContainerPort]:
        ours = self._port
        return {
            theirs
            for pod in pods
            for theirs in _host_ports(pod, self._context)
            if (theirs.host_port, theirs.protocol) == (ours.host_port, ours.protocol)
            and (theirs.host_ip == ours.host_ip or _ANY_ADDRESS in (theirs.host_ip, ours.host_ip))
        }


def _host_ports(pod: Pod, context: FilterContext) -> list[ContainerPort]:
    containers = list(pod.spec.containers)
    if context.kube_version.counts_sidecar_ports:
        containers += [container for container in pod.spec.init_containers if container.is_sidecar]
    return [
        ContainerPort(port.host_port, port.host_ip or _ANY_ADDRESS, port.protocol or "TCP")
        for container in containers
        for port in container.ports
        if port.host_port > 0
    ]
