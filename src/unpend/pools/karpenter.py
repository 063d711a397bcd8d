"""The node that Karpenter would make for a pod: it chooses the labels and the machine to suit."""

from collections.abc import Iterator
from typing import NamedTuple

from unpend.model.events import Event
from unpend.model.karpenter import NodeClaim, NodePool
from unpend.model.meta import find_condition
from unpend.model.node_roles import INSTANCE_TYPE, KARPENTER_POOL
from unpend.model.node_sets import members
from unpend.model.nodes import HOSTNAME, OS, REGION, ZONE, Node
from unpend.model.pods import Pod
from unpend.model.pools import Machine
from unpend.model.quantities import units
from unpend.model.requests import requests
from unpend.model.selectors import Requirements, equalities, integer
from unpend.pools import templates
from unpend.pools.fleet import Fleet, LivePool
from unpend.pools.sizes import Size, size_of
from unpend.pools.templates import ARCH

_CAPACITY_TYPE = "karpenter.sh/capacity-type"
_DEFAULTS = {OS: "linux", _CAPACITY_TYPE: "on-demand"}
_OPEN_KEYS = (ZONE, REGION, OS, _CAPACITY_TYPE, "node.kubernetes.io/windows-build")
_PROVIDER_PREFIXES = ("karpenter.k8s.aws/", "eks.amazonaws.com/instance-", "karpenter.azure.com/")
_BOUNDING = ("instance-type", "instance-size", "instance-cpu", "instance-memory", "sku-name", "sku-cpu", "sku-memory")
_NAMING = ("instance-type", "instance-family", "instance-category", "sku-name", "sku-family")
_UNDER_WAY = ("", "AwaitingReconciliation", "NodeNotFound")


class Choice(NamedTuple):
    nodes: list[Node]
    size: Size | None
    # A blocker's code and words, if no machine will do. With an empty code, there is no telling.
    objection: tuple[str, str] | None = None
    machine: Machine | None = None


def choose(fleet: Fleet, live: LivePool, node_pool: NodePool, pod: Pod) -> Choice:
    """For the first of the pod's alternatives that leads anywhere."""
    required = pod.spec.affinity.node_affinity.required
    terms = [term.match_expressions for term in required.node_selector_terms] if required else []
    choices = (
        _choose(fleet, live, node_pool, pod, equalities(pod.spec.node_selector) + term) for term in terms or [()]
    )
    return min(choices, key=lambda pair: (not pair[0], bool(pair[1].objection)))[1]


def _choose(fleet: Fleet, live: LivePool, node_pool: NodePool, pod: Pod, wanted: Requirements) -> tuple[bool, Choice]:
    allowed = node_pool.spec.template.spec.requirements + equalities(live.pool.labels)
    offers = [(one, _labels_of(one)) for one in _machines(fleet, live, allowed + wanted)]
    keys = {key for _, labels in offers for key in labels} | {INSTANCE_TYPE, ARCH}
    free = _free_labels(fleet, allowed, wanted, keys)
    zones = [zone for zone in _zones(fleet, allowed + wanted) if _accepts(allowed, ZONE, zone)] or [""]

    def made(labels: dict[str, str], size: Size | None) -> list[Node]:
        return [templates.new_node(live, zone, free | labels, live.pool.taints, size) for zone in zones]

    permitted = [pair for pair in offers if all(_accepts(allowed, key, pair[1].get(key)) for key in keys)]
    suitable = [pair for pair in permitted if all(_accepts(wanted, key, pair[1].get(key)) for key in keys)]
    agrees = bool(suitable) and all(one.accepts(free.get(one.key)) for one in wanted if one.key not in (*keys, ZONE))
    if not permitted:
        any_value = {
            one.key: one.values[0]
            for one in allowed + wanted
            if one.key in keys and one.operator == "In" and one.values
        }
        return False, Choice(made(any_value, None), None, ("", "its instance types are not in the table"))
    sized = [
        (one, labels, size.cautious())
        for one, labels in suitable or permitted
        if (size := size_of(fleet, live, one.name))
    ]
    fitting = (one for one in sized if _fits(fleet, pod, made(one[1], one[2])[0], one[2]))
    machine, labels, size = next(fitting, (None, permitted[0][1], None))
    if machine is None and sized:
        _, labels, size = sized[-1]
    unknown = [one.key for one in wanted if one.key.startswith(_PROVIDER_PREFIXES) and one.key not in keys]
    objection = _too_large(pod, allowed) if machine is None else _over_limits(fleet, live, node_pool, machine)
    objection = ("", f"unpend does not know {unknown[0]} for each type") if unknown and not objection else objection
    return agrees, Choice(made(labels, size), size, objection, machine)


def _labels_of(machine: Machine) -> dict[str, str]:
    from unpend.model.machines import labels_of

    return labels_of(machine) | {INSTANCE_TYPE: machine.name, ARCH: machine.arch}


def _accepts(requirements: Requirements, key: str, value: str | None) -> bool:
    """Karpenter also has Gte and Lte."""
    own = [one for one in requirements if one.key == key]
    at_bound = (one.operator in ("Gte", "Lte") and _within(one.operator, value, one.values) for one in own)
    return all(bounded or one.accepts(value) for one, bounded in zip(own, at_bound, strict=True))


def _within(operator: str, value: str | None, values: tuple[str, ...]) -> bool:
    number, bound = integer(value), integer(values[0] if values else None)
    return number is not None and bound is not None and (number >= bound if operator == "Gte" else number <= bound)


def _machines(fleet: Fleet, live: LivePool, requirements: Requirements) -> list[Machine]:
    """The smallest first."""
    names = [value for one in requirements if one.key == INSTANCE_TYPE and one.operator == "In" for value in one.values]
    names += [fleet.cluster.nodes[at].metadata.labels.get(INSTANCE_TYPE, "") for at in members(live.nodes)]
    known = [
        *filter(None, map(fleet.catalog.find, dict.fromkeys(names))),
        *(fleet.catalog.on_sale(live.pool.platform) if live.pool.platform else ()),
    ]
    return sorted(
        {one.name: one for one in known}.values(),
        key=lambda one: (len(one.devices), one.cpu, one.memory, one.arch, one.name),
    )


def _free_labels(fleet: Fleet, allowed: Requirements, wanted: Requirements, taken: set[str]) -> dict[str, str]:
    """A value for each key that the pool defines or that is well known: one that suits the pod, if there is any."""
    keys = (
        {one.key for one in allowed}
        | set(_DEFAULTS)
        | {one.key for one in wanted if one.key in _OPEN_KEYS or one.key.startswith(_PROVIDER_PREFIXES)}
    )
    found = {}
    for key in sorted(keys - taken - {ZONE, HOSTNAME}):
        written = [value for one in allowed + wanted if one.key == key and one.operator == "In" for value in one.values]
        near = [
            str(int(value) + step)
            for one in allowed + wanted
            if one.key == key
            for value in one.values
            if integer(value) is not None
            for step in (0, 1, -1)
        ]
        seen = sorted(fleet.cluster.nodes.by_label(key).domains)
        values = [
            one
            for one in (*filter(None, [_DEFAULTS.get(key)]), *written, *near, *seen, "any")
            if _accepts(allowed, key, one)
        ]
        if values:
            found[key] = next((one for one in values if _accepts(wanted, key, one)), values[0])
    return found


def _zones(fleet: Fleet, requirements: Requirements) -> list[str]:
    written = (value for one in requirements if one.key == ZONE and one.operator == "In" for value in one.values)
    return sorted({*written, *fleet.cluster.nodes.by_label(ZONE).domains})


def _fits(fleet: Fleet, pod: Pod, node: Node, size: Size) -> bool:
    needs = requests(pod).items()
    if any(size.left(resource) < needed for resource, needed in needs):
        return False
    others = [one for _, one in templates.overhead(fleet.cluster, [node])]
    return all(size.left(resource) - templates.total(others, resource) >= needed for resource, needed in needs)


def _too_large(pod: Pod, allowed: Requirements) -> tuple[str, str]:
    """The table holds only some types, so only the pool's own bounds prove that none will do."""
    signs = _NAMING if any("/" in resource for resource in requests(pod)) else _BOUNDING
    closed = any(one.key.endswith(signs) and one.operator in ("In", "Lt", "Lte") for one in allowed)
    if closed:
        return "no-instance-type", "no instance type that its requirements allow is large enough"
    return "", "no type in unpend's table is large enough, but Karpenter knows more"


def used(fleet: Fleet, live: LivePool, node_pool: NodePool, resource: str) -> int:
    nodes = (fleet.cluster.nodes[at].status for at in members(live.nodes))
    counted = sum(1000 if resource == "nodes" else (one.capacity or one.allocatable).get(resource, 0) for one in nodes)
    return units(resource, node_pool.status.resources.get(resource, counted))


def takes(machine: Machine, resource: str) -> int:
    return {"cpu": machine.cpu, "memory": machine.memory, "nodes": 1}.get(resource, machine.devices.get(resource, 0))


def _over_limits(fleet: Fleet, live: LivePool, node_pool: NodePool, machine: Machine) -> tuple[str, str] | None:
    for resource, limit in sorted(node_pool.spec.limits.items()):
        if takes(machine, resource) and used(fleet, live, node_pool, resource) + takes(machine, resource) > units(
            resource, limit
        ):
            return "max-size", f"a {machine.name} would exceed its limit of {limit.text} {resource}"
    return None


def troubles(fleet: Fleet, node_pool: NodePool) -> Iterator[tuple[str, str]]:
    """What is on record against the pool growing."""
    if node_pool.spec.replicas is not None:
        yield "max-size", "it is a static NodePool, which does not grow for a pod"
    if node_pool.metadata.deletion_timestamp:
        yield "other", "the NodePool is being deleted"
    if unready := find_condition(node_pool.status.conditions, "Ready", "False"):
        yield "other", f"the NodePool is not ready: {unready.message or unready.reason}"
    for claim in fleet.cluster.all(NodeClaim):
        if claim.metadata.labels.get(KARPENTER_POOL) == node_pool.name and (cause := failure(fleet, claim.name)):
            yield "backoff", cause
            return


def failure(fleet: Fleet, name: str) -> str | None:
    """Why that NodeClaim did not launch or register. One that found no capacity is deleted, and leaves an event."""
    cluster = fleet.cluster
    claim = cluster.get(NodeClaim, name)
    if claim is None:
        events = (
            one
            for one in cluster.all(Event)
            if (one.subject.kind, one.subject.name, one.type) == ("NodeClaim", name, "Warning")
        )
        return next((f"NodeClaim {name} did not launch: {one.text}" for one in events), None)
    created = claim.metadata.creation_timestamp
    late = created and cluster.now and (cluster.now - created).total_seconds() > 600
    for step, verb in (("Launched", "launch"), ("Registered", "register")):
        condition = find_condition(claim.status.conditions, step)
        if condition and condition.status != "True" and (late or condition.reason not in _UNDER_WAY):
            return f"NodeClaim {name} did not {verb}: {condition.message or condition.reason}"
        if condition and condition.status != "True":
            return None
    return None
