"""The node that Karpenter would make for a pod: it chooses the labels and the machine to suit."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL, KARPENTER_POOL_LABEL
from unpend.catalog.pool_definitions import MachineType
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import positions_in
from unpend.model.meta import find_condition
from unpend.model.objects.events import Event
from unpend.model.objects.karpenter import NodeClaim, NodePool
from unpend.model.objects.nodes import HOSTNAME_LABEL, OS_LABEL, REGION_LABEL, ZONE_LABEL, Node
from unpend.model.objects.pods import Pod
from unpend.model.quantities import to_scheduler_units
from unpend.model.requests import compute_requests
from unpend.model.selectors import Requirement, Requirements, parse_int64, requirements_from_labels
from unpend.pools import bin_packing, node_templates
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import NodeSize, estimate_node_size
from unpend.pools.node_templates import ARCH_LABEL

_CAPACITY_TYPE = "karpenter.sh/capacity-type"
_DEFAULTS = {OS_LABEL: "linux", _CAPACITY_TYPE: "on-demand"}
_OPEN_KEYS = (
    ZONE_LABEL,
    REGION_LABEL,
    OS_LABEL,
    _CAPACITY_TYPE,
    "beta.kubernetes.io/os",
    "node.kubernetes.io/windows-build",
    "topology.k8s.aws/zone-id",
)
_PROVIDER_PREFIXES = (
    "karpenter.k8s.aws/",
    "eks.amazonaws.com/instance-",
    "karpenter.azure.com/",
    "kubernetes.azure.com/",
)
_OF_THE_TYPE = ("/instance-", "/sku-")
_EXACT = ("instance-type", "sku-name")
_KINDRED = ("instance-family", "instance-category", "sku-family")
_GPU = "nvidia.com/gpu"
_UNDER_WAY = ("", "AwaitingReconciliation", "NodeNotFound")


class KarpenterChoice(NamedTuple):
    nodes: list[Node]
    size: NodeSize | None
    # A blocker's code and words, if no machine will do. With an empty code, there is no telling.
    blocker: tuple[str, str] | None = None
    machine: MachineType | None = None


class _Place(NamedTuple):
    """What a new node has whatever its type."""

    labels: tuple[tuple[str, str], ...]
    zones: tuple[str, ...]


class _Offer(NamedTuple):
    machine: MachineType
    labels: dict[str, str]
    size: NodeSize | None
    # One for each zone.
    nodes: list[Node]


class _Range(NamedTuple):
    """What a NodePool has for a pod that wants certain labels, the smallest first."""

    offers: list[_Offer]
    # Whether those have the labels. If not, they are what the NodePool has.
    agrees: bool
    doubt: str = ""


def choose_karpenter_node(fleet: NodePools, live: PoolStatus, node_pool: NodePool, pod: Pod) -> KarpenterChoice:
    """For the first of the pod's alternatives that leads anywhere."""
    required = pod.spec.affinity.node_affinity.required
    terms = [term.match_expressions for term in required.node_selector_terms] if required else []
    choices = (
        _choose(fleet, live, node_pool, pod, requirements_from_labels(pod.spec.node_selector) + term)
        for term in terms or [()]
    )
    return min(choices, key=lambda pair: (not pair[0], bool(pair[1].blocker)))[1]


def _choose(
    fleet: NodePools, live: PoolStatus, node_pool: NodePool, pod: Pod, wanted: Requirements
) -> tuple[bool, KarpenterChoice]:
    cluster, allowed = (
        fleet.cluster,
        node_pool.spec.template.spec.requirements + requirements_from_labels(live.spec.labels),
    )
    # No other key has a bearing on the node, and leaving them out lets pods share the work.
    open_keys = {*(one.key for one in allowed), *_OPEN_KEYS, INSTANCE_TYPE_LABEL, ARCH_LABEL}
    bearing = tuple(one for one in wanted if one.key in open_keys or one.key.startswith(_PROVIDER_PREFIXES))
    offers, agrees, doubt = cluster.cached(_range, fleet, live, allowed, bearing)
    agrees = agrees and all(one.accepts(None) for one in wanted if one not in bearing)
    if not offers:
        return False, KarpenterChoice(cluster.cached(_unsized, fleet, live, allowed, bearing), None, ("", doubt))
    needs = compute_requests(pod).items()
    large = (
        one for one in offers if one.size and all(one.size.allocatable_of(name) >= needed for name, needed in needs)
    )
    offer = next(
        (
            one
            for one in large
            if bin_packing.can_fit_pod(bin_packing.compute_free_on_new_node(cluster, one.nodes[0]), pod)
        ),
        None,
    )
    if offer is None:
        return agrees, KarpenterChoice(
            offers[-1].nodes, offers[-1].size, _too_large(fleet, pod, allowed + bearing, offers)
        )
    objection = _over_limits(fleet, live, node_pool, offer.machine) or (("", doubt) if doubt else None)
    return agrees, KarpenterChoice(offer.nodes, offer.size, objection, offer.machine)


def _range(cluster: Cluster, fleet: NodePools, live: PoolStatus, allowed: Requirements, wanted: Requirements) -> _Range:
    known = [(one, cluster.cached(_labels_of, one.name, fleet)) for one in _machines(fleet, live, allowed + wanted)]
    keys = {key for _, labels in known for key in labels} | {INSTANCE_TYPE_LABEL, ARCH_LABEL}

    def meeting(
        rules: Requirements, pairs: list[tuple[MachineType, dict[str, str]]]
    ) -> list[tuple[MachineType, dict[str, str]]]:
        asked = keys & {one.key for one in rules}
        return [pair for pair in pairs if all(_accepts(rules, key, pair[1].get(key)) for key in asked)]

    permitted = meeting(allowed, known)
    suitable = meeting(wanted, permitted)
    named = [one for one in wanted if one.key.endswith(_EXACT + _KINDRED) and one.operator == "In"]
    missing = any(not _lists(one, [labels for _, labels in known]) for one in named)
    if not permitted or (missing and not suitable):
        return _Range([], agrees=False, doubt="the instance types in question are not in unpend's table")
    free = _free_labels(fleet, allowed, wanted, keys)
    place = _Place(tuple(free.items()), _zones(fleet, allowed, wanted))
    offers = [cluster.cached(_offer, fleet, live, one.name, place) for one, _ in suitable or permitted]
    agrees = bool(suitable) and all(
        one.accepts(free.get(one.key)) for one in wanted if one.key not in (*keys, ZONE_LABEL)
    )
    unknown = [one.key for one in wanted if one.key.startswith(_PROVIDER_PREFIXES) and one.key not in live.spec.labels]
    unknown += [
        one.key
        for one in allowed
        if any(sign in one.key for sign in _OF_THE_TYPE) and one.operator not in ("NotIn", "DoesNotExist")
    ]
    if unknown := [key for key in unknown if key not in keys]:
        return _Range(offers, agrees, f"unpend does not know {unknown[0]} for each type")
    if free.get(OS_LABEL) != "linux" and all(one.key != OS_LABEL for one in allowed):
        return _Range(offers, agrees, "its node class decides the OS")
    return _Range(offers, agrees)


def _offer(cluster: Cluster, fleet: NodePools, live: PoolStatus, name: str, place: _Place) -> _Offer:
    """Alike choices are one object, so that pods share the cluster with those nodes added."""
    labels, size = cluster.cached(_labels_of, name, fleet), cluster.cached(_size, fleet, live, name)
    nodes = [
        node_templates.build_template_node(live, zone, dict(place.labels) | labels, live.spec.taints, size)
        for zone in place.zones
    ]
    return _Offer(cast("MachineType", fleet.catalog.find(name)), labels, size, nodes)


def _size(_cluster: Cluster, fleet: NodePools, live: PoolStatus, name: str) -> NodeSize | None:
    size = estimate_node_size(fleet, live, name)
    return size and size.with_safety_margin()


def _unsized(
    _cluster: Cluster, fleet: NodePools, live: PoolStatus, allowed: Requirements, wanted: Requirements
) -> list[Node]:
    labels = _free_labels(fleet, allowed, wanted, set())
    return [
        node_templates.build_template_node(live, zone, labels, live.spec.taints, None)
        for zone in _zones(fleet, allowed, wanted)
    ]


def _lists(named: Requirement, table: list[dict[str, str]]) -> bool:
    return set(named.values) <= {labels.get(named.key) for labels in table}


def _labels_of(_cluster: Cluster, name: str, fleet: NodePools) -> dict[str, str]:
    from unpend.catalog.machine_catalog import derive_karpenter_labels

    machine = cast("MachineType", fleet.catalog.find(name))
    return derive_karpenter_labels(machine) | {INSTANCE_TYPE_LABEL: machine.name, ARCH_LABEL: machine.arch}


def _accepts(requirements: Requirements, key: str, value: str | None) -> bool:
    """Karpenter also has Gte and Lte."""
    own = [one for one in requirements if one.key == key]
    at_bound = (one.operator in ("Gte", "Lte") and _within(one.operator, value, one.values) for one in own)
    return all(bounded or one.accepts(value) for one, bounded in zip(own, at_bound, strict=True))


def _within(operator: str, value: str | None, values: tuple[str, ...]) -> bool:
    number, bound = parse_int64(value), parse_int64(values[0] if values else None)
    return number is not None and bound is not None and (number >= bound if operator == "Gte" else number <= bound)


def _machines(fleet: NodePools, live: PoolStatus, requirements: Requirements) -> list[MachineType]:
    """The smallest first."""
    listed = [(one.key, value) for one in requirements if one.operator == "In" for value in one.values]
    names = [value for key, value in listed if key.endswith(_EXACT)]
    families = [value for key, value in listed if key.endswith("instance-family")]
    return fleet.cluster.cached(_table, fleet, live, tuple(names), tuple(families))


def _table(
    cluster: Cluster, fleet: NodePools, live: PoolStatus, names: tuple[str, ...], families: tuple[str, ...]
) -> list[MachineType]:
    catalog, platform = fleet.catalog, live.spec.platform
    running = {cluster.nodes[at].metadata.labels.get(INSTANCE_TYPE_LABEL, "") for at in positions_in(live.nodes)}
    seeds = list(filter(None, (catalog.find(f"{one}.large") or catalog.find(f"{one}.xlarge") for one in families)))
    known = [
        *filter(None, map(catalog.find, (*names, *running))),
        *(one for seed in seeds for one in (seed, *catalog.list_larger_types(seed))),
        *(catalog.list_available(platform) if platform else ()),
    ]
    return sorted(
        {one.name: one for one in known}.values(),
        key=lambda one: (len(one.devices), one.cpu, one.memory, one.arch, one.name),
    )


def _free_labels(fleet: NodePools, allowed: Requirements, wanted: Requirements, taken: set[str]) -> dict[str, str]:
    """A value for each key that the pool defines or that is well known: one that suits the pod, if there is any."""
    keys = {one.key for one in allowed} | set(_DEFAULTS) | {one.key for one in wanted}
    found = {}
    for key in sorted(keys - taken - {ZONE_LABEL, HOSTNAME_LABEL}):
        written = [value for one in allowed + wanted if one.key == key and one.operator == "In" for value in one.values]
        near = [
            str(int(value) + step)
            for one in allowed + wanted
            if one.key == key
            for value in one.values
            if parse_int64(value) is not None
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


def _zones(fleet: NodePools, allowed: Requirements, wanted: Requirements) -> tuple[str, ...]:
    written = (
        value for one in allowed + wanted if one.key == ZONE_LABEL and one.operator == "In" for value in one.values
    )
    zones = sorted({*written, *fleet.cluster.nodes.by_label(ZONE_LABEL).domains})
    return tuple(zone for zone in zones if _accepts(allowed, ZONE_LABEL, zone)) or ("",)


def _too_large(fleet: NodePools, pod: Pod, rules: Requirements, offers: list[_Offer]) -> tuple[str, str]:
    """The table holds only some types, so only bounds on the very thing that is short prove that none will do."""
    needs, table = compute_requests(pod), [one.labels for one in offers]
    if foreign := [name for name in needs if name not in ("cpu", "memory", "pods", "ephemeral-storage", _GPU)]:
        return "", f"unpend does not know which types have {foreign[0]}"

    def is_listed(signs: tuple[str, ...]) -> bool:
        return any(one.key.endswith(signs) and one.operator == "In" and _lists(one, table) for one in rules)

    def is_capped(*signs: str) -> bool:
        return any(one.key.endswith(signs) and one.operator in ("In", "Lt", "Lte") for one in rules)

    def is_short(name: str) -> bool:
        rooms = (bin_packing.compute_free_on_new_node(fleet.cluster, one.nodes[0]) for one in reversed(offers))
        return name in needs and all(room.get(name, 0) < needs[name] for room in rooms)

    if _GPU in needs and is_listed(_EXACT + _KINDRED) and not any(one.machine.devices for one in offers):
        return "no-instance-type", "no instance type that its requirements allow has a GPU"
    few_cpus = is_capped("-cpu", "instance-size") and (is_short("cpu") or (is_listed(_KINDRED) and _GPU not in needs))
    if is_listed(_EXACT) or few_cpus or (is_capped("instance-memory", "sku-memory") and is_short("memory")):
        return "no-instance-type", "no instance type that its requirements allow is large enough"
    return "", "no type in unpend's table is large enough, but Karpenter knows more"


def compute_pool_usage(fleet: NodePools, live: PoolStatus, node_pool: NodePool, resource: str) -> int:
    nodes = (fleet.cluster.nodes[at].status for at in positions_in(live.nodes))
    counted = sum(1000 if resource == "nodes" else (one.capacity or one.allocatable).get(resource, 0) for one in nodes)
    return to_scheduler_units(resource, node_pool.status.resources.get(resource, counted))


def machine_capacity_of(machine: MachineType, resource: str) -> int:
    return {"cpu": machine.cpu, "memory": machine.memory, "nodes": 1}.get(resource, machine.devices.get(resource, 0))


def _over_limits(
    fleet: NodePools, live: PoolStatus, node_pool: NodePool, machine: MachineType
) -> tuple[str, str] | None:
    for resource, limit in sorted(node_pool.spec.limits.items()):
        if machine_capacity_of(machine, resource) and compute_pool_usage(
            fleet, live, node_pool, resource
        ) + machine_capacity_of(machine, resource) > to_scheduler_units(resource, limit):
            return "max-size", f"a {machine.name} would exceed its limit of {limit.text} {resource}"
    return None


def find_node_pool_problems(fleet: NodePools, node_pool: NodePool) -> Iterator[tuple[str, str]]:
    """What is on record against the pool growing."""
    if node_pool.spec.replicas is not None:
        yield "max-size", "it is a static NodePool, which does not grow for a pod"
    if node_pool.metadata.deletion_timestamp:
        yield "other", "the NodePool is being deleted"
    if unready := find_condition(node_pool.status.conditions, "Ready", "False"):
        yield "other", f"the NodePool is not ready: {unready.message or unready.reason}"
    for claim in fleet.cluster.all(NodeClaim):
        if claim.metadata.labels.get(KARPENTER_POOL_LABEL) == node_pool.name and (
            cause := find_node_claim_failure(fleet, claim.name)
        ):
            yield "backoff", cause
            return


def find_node_claim_failure(fleet: NodePools, name: str) -> str | None:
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
