"""Moves for a host port that is taken: use another port, or none."""

from collections.abc import Iterator
from functools import partial

from unpend.catalog.platforms import find_service_proxy
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.unscheduled.blocked_rollouts import find_rollout_holding_port
from unpend.fixes.moves.move import Impact, Move, StuckPod
from unpend.model.objects.workloads import DaemonSet
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    list_item_paths,
    make_remove_operation,
    make_set_operation,
    value_at,
)
from unpend.model.templates import list_container_paths
from unpend.scheduling import blockers
from unpend.simulation.controllers.fix_target import RawObject

_CHANGE_PORT_COST = 5
_DROP_PORT_COST = 6

_PORTS_TO_TRY = 100
_HIGHEST_PORT = 65535


def suggest_host_port_changes(stuck: StuckPod, _group: BlockedNodes, blocker: blockers.HostPortInUse) -> Iterator[Move]:
    if stuck.pod.spec.host_network:
        # The program itself binds the port, so no change of the spec would help.
        return
    # Such a pod takes the ports of its Service, so the fix is made there.
    serves_service = find_service_proxy(stuck.pod.metadata.labels) is not None
    if serves_service and not isinstance(stuck.target.subject, DaemonSet):
        return
    if find_rollout_holding_port(stuck.cluster, stuck.pod, blocker):
        # The next rollout would clash on the new port. The diagnosis advises another strategy.
        return
    port = blocker.port.host_port
    free_port = _find_next_free_port(stuck, port)
    setting = "its Service's port" if serves_service else "the hostPort"
    # Its own replicas would clash on any port.
    if free_port and not _is_held_by_own_replica(stuck, blocker):
        yield Move(
            key=("host port", port),
            title=f"change {setting} from {port} to {free_port}",
            risk="high",
            cost=_CHANGE_PORT_COST,
            impact=Impact.WEAKENS_GUARANTEE,
            side_effects=(f"Whatever reaches it on port {port} of its node must use {free_port}.",),
            build_patch=partial(_change_port, port, free_port),
        )
    if serves_service:
        return
    yield Move(
        key=("host port", port),
        title=f"drop the hostPort {port}",
        risk="high",
        cost=_DROP_PORT_COST,
        impact=Impact.WEAKENS_GUARANTEE,
        side_effects=(
            f"It can no longer be reached on port {port} of its node, only at its own address or through a Service.",
        ),
        build_patch=partial(_drop_port, port),
    )


def _find_next_free_port(stuck: StuckPod, taken_port: int) -> int | None:
    """Finds a slightly higher port that no pod holds on any node."""
    spec = stuck.pod.spec
    own_ports = {port.host_port for container in spec.containers + spec.init_containers for port in container.ports}
    for port in range(taken_port + 1, min(taken_port + _PORTS_TO_TRY, _HIGHEST_PORT) + 1):
        if port not in own_ports and not stuck.cluster.assigned_pods.find_by_host_port(port):
            return port
    return None


def _is_held_by_own_replica(stuck: StuckPod, blocker: blockers.HostPortInUse) -> bool:
    labels = stuck.pod.metadata.labels
    return any(holder.metadata.labels == labels for holders in blocker.holders.values() for holder in holders)


def _change_port(port: int, new_port: int, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    return [make_set_operation(document, path, new_port) for path in _find_port_paths(port, document, spec_path)]


def _drop_port(port: int, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    return [make_remove_operation(path) for path in _find_port_paths(port, document, spec_path)]


def _find_port_paths(host_port: int, document: RawObject, spec_path: FieldPath) -> Iterator[FieldPath]:
    for container_path in list_container_paths(document, spec_path):
        for port_path in list_item_paths(document, (*container_path, "ports")):
            if value_at(document, (*port_path, "hostPort")) == host_port:
                yield (*port_path, "hostPort")
