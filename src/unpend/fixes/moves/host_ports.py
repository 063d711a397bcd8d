"""Moves on a host port that is taken."""

from collections.abc import Iterator
from functools import partial

from unpend.fixes.moves.move import Move, StuckPod
from unpend.model.patches import FieldPath, PatchOperation, make_remove_operation, make_set_operation, value_at
from unpend.scheduling import blockers as b
from unpend.simulation.fix_target import RawObject

_PORTS_TRIED = 100
_HIGHEST_PORT = 65535


def suggest_host_port_changes(impasse: StuckPod, blocker: b.HostPortInUse) -> Iterator[Move]:
    """On the host's network the program itself binds the port, so no change of the spec would help."""
    spec, taken = impasse.pod.spec, blocker.port.host_port
    if spec.host_network:
        return
    own = {port.host_port for container in spec.containers + spec.init_containers for port in container.ports}
    nearby = range(taken + 1, min(taken + _PORTS_TRIED, _HIGHEST_PORT) + 1)
    free = next(
        (port for port in nearby if port not in own and not impasse.cluster.assigned_pods.find_by_host_port(port)), None
    )
    # Its own replicas would clash on any port.
    own_label = impasse.pod.metadata.labels
    if free and not any(pod.metadata.labels == own_label for pods in blocker.holders.values() for pod in pods):
        effects = (f"Whatever reaches it on port {taken} of its node must use {free}.",)
        yield Move(
            ("port", taken),
            f"change the hostPort from {taken} to {free}",
            "high",
            5,
            effects,
            partial(_set, taken, free),
        )
    effects = (
        f"It can no longer be reached on port {taken} of its node, only at its own address or through a Service.",
    )
    yield Move(("port", taken), f"drop the hostPort {taken}", "high", 6, effects, partial(_set, taken, None))


def _set(taken: int, port: int | None, document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    paths = [
        (*spec, field, at, "ports", position, "hostPort")
        for field in ("containers", "initContainers")
        for at, container in enumerate(value_at(document, (*spec, field)) or ())
        for position, written in enumerate(container.get("ports") or ())
        if written.get("hostPort") == taken
    ]
    return [make_set_operation(document, path, port) if port else make_remove_operation(path) for path in paths]
