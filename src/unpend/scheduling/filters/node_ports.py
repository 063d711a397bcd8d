"""Two pods on one node cannot bind the same host port."""

from unpend.model.pods import Pod, Port
from unpend.scheduling.blockers import PortTaken
from unpend.scheduling.checks import Check, Context, Failure
from unpend.scheduling.crowds import Crowd

_ANY_ADDRESS = ("", "0.0.0.0")  # noqa: S104


def prepare(pod: Pod, context: Context) -> Check:
    taken = [PortTaken(port, _holders(port, context)) for port in _host_ports(pod, context)]
    if not taken:
        return Check()
    return Check(varying=lambda scenario: [Failure(one.holders.occupied(scenario), one) for one in taken])


def _holders(port: Port, context: Context) -> Crowd:
    def clashes(other: Pod) -> bool:
        return any(_clash(port, theirs) for theirs in _host_ports(other, context))

    nodes, residents = context.cluster.nodes, context.cluster.residents
    return Crowd(nodes, nodes.each_alone, filter(clashes, residents.naming_host_port(port.host_port)), clashes)


def _host_ports(pod: Pod, context: Context) -> list[Port]:
    containers = list(pod.spec.containers)
    if context.release.counts_sidecar_ports:
        containers += [container for container in pod.spec.init_containers if container.is_sidecar]
    return [port for container in containers for port in container.ports if port.host_port > 0]


def _clash(one: Port, other: Port) -> bool:
    same_port = one.host_port == other.host_port and (one.protocol or "TCP") == (other.protocol or "TCP")
    return same_port and (one.host_ip == other.host_ip or one.host_ip in _ANY_ADDRESS or other.host_ip in _ANY_ADDRESS)
