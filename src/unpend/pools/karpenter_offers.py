"""The nodes that one of Karpenter's NodePools could make for a pod, going by labels alone.

Two sets of requirements meet here: `allowed` are the NodePool's, and `wanted` are the pod's. An instance type fixes
some labels, such as its CPU count. Karpenter is free to choose the others, such as the capacity type, to suit both.

Thousands of pods may ask about hundreds of types, so each step goes through `Cluster.cached`. That also makes equal
offers one object, by which pods share the cluster to which those nodes are added.
"""

from collections.abc import Iterable
from typing import NamedTuple, cast

from unpend.catalog.machine_labels import ARCH_LABEL
from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.pool_definitions import MachineType
from unpend.cluster.cluster import Cluster
from unpend.model.objects.nodes import HOSTNAME_LABEL, OS_LABEL, REGION_LABEL, ZONE_LABEL, Node
from unpend.model.selectors import Requirement, Requirements, parse_int64
from unpend.pools import node_templates
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import NodeSize, estimate_node_size

# The endings of the label keys that name one instance type, and of those that name a family of them.
TYPE_KEY_SUFFIXES = ("instance-type", "sku-name")
FAMILY_KEY_SUFFIXES = ("instance-family", "instance-category", "sku-family")
# A key that holds one of these describes the instance type.
_TYPE_KEY_MARKERS = ("/instance-", "/sku-")
_PROVIDER_KEY_PREFIXES = (
    "karpenter.k8s.aws/",
    "eks.amazonaws.com/instance-",
    "karpenter.azure.com/",
    "kubernetes.azure.com/",
)
_CAPACITY_TYPE_LABEL = "karpenter.sh/capacity-type"
_DEFAULT_LABELS = {OS_LABEL: "linux", _CAPACITY_TYPE_LABEL: "on-demand"}
# Karpenter sets these labels even if the NodePool does not mention them.
_WELL_KNOWN_KEYS = frozenset(
    {
        INSTANCE_TYPE_LABEL,
        ARCH_LABEL,
        ZONE_LABEL,
        REGION_LABEL,
        OS_LABEL,
        _CAPACITY_TYPE_LABEL,
        "beta.kubernetes.io/os",
        "node.kubernetes.io/windows-build",
        "topology.k8s.aws/zone-id",
    }
)

# The labels that each instance type fixes, by its name. The smallest type comes first.
_TypeLabels = dict[str, dict[str, str]]


class MachineOffer(NamedTuple):
    """An instance type, and the nodes that a NodePool would make of it."""

    machine: MachineType
    type_labels: dict[str, str]
    size: NodeSize | None
    # One for each zone.
    nodes: list[Node]


class NodePoolOffers(NamedTuple):
    """What a NodePool has for a pod that wants certain labels."""

    # The smallest comes first. There are none if the types in question are not known.
    offers: list[MachineOffer]
    # If they lack the wanted labels, the offers are all that the NodePool allows.
    has_wanted_labels: bool
    # A clause on what could not be checked.
    doubt: str = ""


class _Placement(NamedTuple):
    """What a new node has whatever its type, in a form that can key a cache."""

    labels: tuple[tuple[str, str], ...]
    zones: tuple[str, ...]


def select_settable_requirements(allowed: Requirements, wanted: Requirements) -> Requirements:
    """The pod's requirements on labels that Karpenter may set. Leaving out the others lets more pods share the work."""
    settable_keys = _WELL_KNOWN_KEYS.union(requirement.key for requirement in allowed)
    return tuple(
        requirement
        for requirement in wanted
        if requirement.key in settable_keys or requirement.key.startswith(_PROVIDER_KEY_PREFIXES)
    )


def list_offers(pools: NodePools, pool: PoolStatus, allowed: Requirements, wanted: Requirements) -> NodePoolOffers:
    return pools.cluster.cached(_list_offers, pools, pool, allowed, wanted)


def build_unsized_nodes(pools: NodePools, pool: PoolStatus, allowed: Requirements, wanted: Requirements) -> list[Node]:
    """Builds a node for each zone that has labels and taints, but no type. It stands in where there is no offer."""
    return pools.cluster.cached(_build_unsized_nodes, pool, allowed, wanted)


def has_every_value(type_labels: Iterable[dict[str, str]], requirement: Requirement) -> bool:
    """Whether each value that the requirement lists is found on one of these types."""
    return set(requirement.values) <= {labels.get(requirement.key) for labels in type_labels}


def _list_offers(
    cluster: Cluster, pools: NodePools, pool: PoolStatus, allowed: Requirements, wanted: Requirements
) -> NodePoolOffers:
    named_types = _list_named_values(allowed + wanted, TYPE_KEY_SUFFIXES)
    named_families = _list_named_values(allowed + wanted, ("instance-family",))
    known_types = cluster.cached(_list_known_types, pools, pool, named_types, named_families)
    type_keys = {key for labels in known_types.values() for key in labels} | {INSTANCE_TYPE_LABEL, ARCH_LABEL}
    allowed_types = _filter_types(known_types, allowed, type_keys)
    suitable_types = _filter_types(allowed_types, wanted, type_keys)
    if not allowed_types or (not suitable_types and _is_unknown_type_named(wanted, known_types)):
        doubt = "the instance types in question are not in unpend's table"
        return NodePoolOffers([], has_wanted_labels=False, doubt=doubt)

    chosen_labels = _choose_labels(cluster, allowed, wanted, type_keys)
    placement = _Placement(tuple(chosen_labels.items()), _list_zones(cluster, allowed, wanted))
    offers = [cluster.cached(_build_offer, pools, pool, name, placement) for name in suitable_types or allowed_types]
    has_wanted_labels = bool(suitable_types) and all(
        requirement.accepts(chosen_labels.get(requirement.key))
        for requirement in wanted
        if requirement.key not in type_keys and requirement.key != ZONE_LABEL
    )
    doubt = ""
    if unknown_key := _find_unknown_type_key(pool, allowed, wanted, type_keys):
        doubt = f"unpend does not know {unknown_key} for each type"
    elif chosen_labels.get(OS_LABEL) != "linux" and all(requirement.key != OS_LABEL for requirement in allowed):
        doubt = "its node class decides the OS"
    return NodePoolOffers(offers, has_wanted_labels, doubt)


def _list_named_values(requirements: Requirements, key_suffixes: tuple[str, ...]) -> tuple[str, ...]:
    values: list[str] = []
    for requirement in requirements:
        if requirement.operator == "In" and requirement.key.endswith(key_suffixes):
            values += requirement.values
    return tuple(values)


def _list_known_types(
    cluster: Cluster, pools: NodePools, pool: PoolStatus, named_types: tuple[str, ...], named_families: tuple[str, ...]
) -> _TypeLabels:
    """The catalog's types that are named, that the pool runs already, or that are commonly on sale on its cloud."""
    catalog = pools.catalog
    running_types = {node.metadata.labels.get(INSTANCE_TYPE_LABEL, "") for node in cluster.nodes.list_nodes(pool.nodes)}
    machines = list(filter(None, map(catalog.find, (*named_types, *running_types))))
    for family in named_families:
        if smallest := catalog.find(f"{family}.large") or catalog.find(f"{family}.xlarge"):
            machines += [smallest, *catalog.list_larger_types(smallest)]
    if pool.spec.platform:
        machines += catalog.list_available(pool.spec.platform)
    machines.sort(key=lambda machine: (len(machine.devices), machine.cpu, machine.memory, machine.arch, machine.name))
    return {machine.name: cluster.cached(_build_type_labels, pools, machine.name) for machine in machines}


def _build_type_labels(_cluster: Cluster, pools: NodePools, type_name: str) -> dict[str, str]:
    from unpend.catalog.machine_catalog import derive_karpenter_labels

    machine = _get_machine(pools, type_name)
    return derive_karpenter_labels(machine) | {INSTANCE_TYPE_LABEL: machine.name, ARCH_LABEL: machine.arch}


def _get_machine(pools: NodePools, type_name: str) -> MachineType:
    """Looks up a type that came from the catalog. Caches are keyed by the name, as a MachineType has no hash."""
    return cast("MachineType", pools.catalog.find(type_name))


def _filter_types(types: _TypeLabels, requirements: Requirements, type_keys: set[str]) -> _TypeLabels:
    """Keeps the types that meet those of the requirements that are on the labels of a type."""
    type_requirements = [requirement for requirement in requirements if requirement.key in type_keys]
    return {
        name: labels
        for name, labels in types.items()
        if all(_is_met_by(requirement, labels.get(requirement.key)) for requirement in type_requirements)
    }


def _is_unknown_type_named(wanted: Requirements, known_types: _TypeLabels) -> bool:
    return any(
        not has_every_value(known_types.values(), requirement)
        for requirement in wanted
        if requirement.operator == "In" and requirement.key.endswith(TYPE_KEY_SUFFIXES + FAMILY_KEY_SUFFIXES)
    )


def _find_unknown_type_key(
    pool: PoolStatus, allowed: Requirements, wanted: Requirements, type_keys: set[str]
) -> str | None:
    """Finds a label that has a say in the choice of a type, but whose value the catalog does not hold."""
    for requirement in wanted:
        key = requirement.key
        if key.startswith(_PROVIDER_KEY_PREFIXES) and key not in pool.spec.labels and key not in type_keys:
            return key
    for requirement in allowed:
        key = requirement.key
        is_about_type = any(marker in key for marker in _TYPE_KEY_MARKERS)
        if is_about_type and requirement.operator not in ("NotIn", "DoesNotExist") and key not in type_keys:
            return key
    return None


def _build_offer(
    cluster: Cluster, pools: NodePools, pool: PoolStatus, type_name: str, placement: _Placement
) -> MachineOffer:
    type_labels = cluster.cached(_build_type_labels, pools, type_name)
    size = cluster.cached(_estimate_safe_size, pools, pool, type_name)
    labels = dict(placement.labels) | type_labels
    nodes = [node_templates.build_template_node(pool, zone, labels, pool.spec.taints, size) for zone in placement.zones]
    return MachineOffer(_get_machine(pools, type_name), type_labels, size, nodes)


def _estimate_safe_size(_cluster: Cluster, pools: NodePools, pool: PoolStatus, type_name: str) -> NodeSize | None:
    size = estimate_node_size(pools, pool, type_name)
    return size.with_safety_margin() if size else None


def _build_unsized_nodes(cluster: Cluster, pool: PoolStatus, allowed: Requirements, wanted: Requirements) -> list[Node]:
    labels = _choose_labels(cluster, allowed, wanted, type_keys=set())
    zones = _list_zones(cluster, allowed, wanted)
    return [node_templates.build_template_node(pool, zone, labels, pool.spec.taints, None) for zone in zones]


def _choose_labels(
    cluster: Cluster, allowed: Requirements, wanted: Requirements, type_keys: set[str]
) -> dict[str, str]:
    """Gives an allowed value to each label that the type leaves open: one that suits the pod, if there is any."""
    keys = {requirement.key for requirement in allowed + wanted} | set(_DEFAULT_LABELS)
    labels = {}
    for key in sorted(keys - type_keys - {ZONE_LABEL, HOSTNAME_LABEL}):
        candidates = _list_candidate_values(cluster, key, allowed + wanted)
        allowed_values = [value for value in candidates if _is_accepted(allowed, key, value)]
        if allowed_values:
            suitable_values = (value for value in allowed_values if _is_accepted(wanted, key, value))
            labels[key] = next(suitable_values, allowed_values[0])
    return labels


def _list_candidate_values(cluster: Cluster, key: str, requirements: Requirements) -> list[str]:
    """The values that are worth trying for a label, the likeliest first."""
    own_requirements = [requirement for requirement in requirements if requirement.key == key]
    values = [_DEFAULT_LABELS[key]] if key in _DEFAULT_LABELS else []
    for requirement in own_requirements:
        if requirement.operator == "In":
            values += requirement.values
    # A bound, such as that of Gt, is met by the number itself or by one next to it.
    for requirement in own_requirements:
        for number in map(parse_int64, requirement.values):
            if number is not None:
                values += [str(number), str(number + 1), str(number - 1)]
    return [*values, *sorted(cluster.nodes.by_label(key).domains), "any"]


def _list_zones(cluster: Cluster, allowed: Requirements, wanted: Requirements) -> tuple[str, ...]:
    """The allowed ones of the zones that a node is in or a requirement names. If there is none, it gives just ""."""
    zones = set(cluster.nodes.by_label(ZONE_LABEL).domains)
    for requirement in allowed + wanted:
        if requirement.key == ZONE_LABEL and requirement.operator == "In":
            zones.update(requirement.values)
    return tuple(zone for zone in sorted(zones) if _is_accepted(allowed, ZONE_LABEL, zone)) or ("",)


def _is_accepted(requirements: Requirements, key: str, value: str) -> bool:
    return all(_is_met_by(requirement, value) for requirement in requirements if requirement.key == key)


def _is_met_by(requirement: Requirement, value: str | None) -> bool:
    """Like `Requirement.accepts`, with the operators Gte and Lte that Karpenter adds."""
    if requirement.operator not in ("Gte", "Lte"):
        return requirement.accepts(value)
    number = parse_int64(value)
    bound = parse_int64(requirement.values[0]) if requirement.values else None
    if number is None or bound is None:
        return False
    return number >= bound if requirement.operator == "Gte" else number <= bound
