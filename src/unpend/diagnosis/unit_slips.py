"""Finds requests and limits that were written in the wrong unit, such as 512Gi for 512Mi or 250 for 250m.

The advice and the fix both come from `find_unit_slips`. A large amount is no slip by itself. It takes one of these:

- The workload had about the smaller amount before.
- It is more than a quota allows, or than any node for the pod has, and the container's other values are small.

Quantities are in thousandths, as the model has them.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeIndex, NodeSet
from unpend.model.objects.pods import Pod, ResourceRequirements
from unpend.model.objects.policies import LimitRange
from unpend.model.objects.workloads import PodController
from unpend.model.quantities import Quantity, parse_quantity, to_scheduler_units
from unpend.model.requests import SMALLEST_SLIPS, TOO_LITTLE_MEMORY
from unpend.model.templates import read_template_pod
from unpend.pools.node_pools import NodePools
from unpend.pools.node_sizes import estimate_node_size
from unpend.pools.node_templates import build_template_nodes
from unpend.scheduling.node_selection import find_nodes_selected_by
from unpend.simulation.admission import quotas
from unpend.simulation.controllers.fix_target import FixTarget, find_top_workload
from unpend.text.english import format_list, format_quantity
from unpend.view import ClusterView

_CORE = 1000
_MEBIBYTE = parse_quantity("1Mi")
_GIBIBYTE = parse_quantity("1Gi")
_GIGABYTE = parse_quantity("1G")
# An amount within this factor of another is of the same order.
_SAME_ORDER = 8
# How many times larger than the largest node an amount must be, if nothing else speaks for a slip.
_FAR_TOO_LARGE = 3
# No machine that can be rented has more or less memory than this for each core.
_MOST_BYTES_PER_CORE = 64 * _GIBIBYTE
_LEAST_BYTES_PER_CORE = 128 * _MEBIBYTE
# No program that keeps a core busy asks for less than this beside it.
_TINY_BYTES_PER_CORE = 16 * _MEBIBYTE
# The bytes for each core from which on a slip is likelier than not. A figure that is usual for mebibytes reaches this
# sooner: it is multiplied by how many times too large it is.
_IMPLAUSIBLE_BYTES = 1024 * _GIBIBYTE


class UnitSlip(NamedTuple):
    """A container's request or limit for one resource, or both, in the wrong unit."""

    # Empty for the pod-level `spec.resources`.
    container: str
    resource: str
    # What is written and what was meant, under "requests" or "limits". The request comes first.
    written: dict[str, Quantity]
    meant: dict[str, Quantity]
    # Whether no node, quota or LimitRange allows so much.
    is_impossible: bool = False
    # What an earlier revision had, if that speaks for a slip.
    earlier: Quantity | None = None

    @property
    def field(self) -> str:
        """The first of the fields that have slipped."""
        return next(iter(self.written))

    @property
    def is_too_small(self) -> bool:
        return self.written[self.field] < self.meant[self.field]

    def is_in(self, pod: Pod) -> bool:
        """Whether the pod has the amount as it is written."""
        resources = _list_resources(pod).get(self.container, ResourceRequirements())
        return _read_amounts(resources, self.resource).get(self.field) == self.written[self.field]

    def describe(self, subject: str) -> str:
        written, meant = self.written[self.field], self.meant[self.field]
        verb = "asks for" if self.field == "requests" else "is limited to"
        text = f"{subject} {verb} {self.resource} {written.text}"
        if self.is_too_small:
            size = "half a byte" if 400 <= written <= 600 else f"{written / 1000:g} bytes"
            text += f", which is {size}" + (": m means thousandths" if written.text.endswith("m") else "")
        elif self.resource == "cpu":
            text += f", which is {written // _CORE} whole cores"
        if self.earlier:
            return f"{text}. It had {self.earlier.text} before, so {meant.text} was probably meant."
        return f"{text}. {meant.text} was probably meant."

    def summarize(self) -> str:
        """A few words for a table."""
        written, meant = self.written[self.field], self.meant[self.field]
        amount = f"{written // _CORE} CPUs" if self.resource == "cpu" else f"{written.text} of {self.resource}"
        return f"asks for {amount}; {meant.text} was meant"


def group_equal_slips(slips: Iterable[UnitSlip]) -> list[tuple[UnitSlip, list[str]]]:
    """Each different slip once, with the containers that have it. An operator often gives all of them one value."""
    groups: dict[Hashable, tuple[UnitSlip, list[str]]] = {}
    for slip in slips:
        groups.setdefault((slip.resource, *slip.written.items()), (slip, []))[1].append(slip.container)
    return list(groups.values())


def name_containers(names: list[str]) -> str:
    """The subject of a sentence, in the singular."""
    if "" in names:
        return "The pod"
    return f"Container {names[0]}" if len(names) == 1 else f"Each of the containers {format_list(names)}"


def find_unit_slips(view: ClusterView, pod: Pod, workload: PodController | Pod | None = None) -> list[UnitSlip]:
    """`pod` may be a template, if `workload` says whose."""
    slips = []
    for name, resources in _list_resources(pod).items():
        for resource in SMALLEST_SLIPS:
            written = _read_amounts(resources, resource)
            if resource == "memory" and (slip := _find_missing_mebibytes(name, written)):
                slips.append(slip)
            elif any(amount >= SMALLEST_SLIPS[resource] for amount in written.values()):
                target = FixTarget(view.cluster, workload or find_top_workload(view.cluster, pod))
                slips += _find_excess(view, target, pod, name, resource)
    return slips


def _list_resources(pod: Pod) -> dict[str, ResourceRequirements]:
    """By the name of the container."""
    resources = {container.name: container.resources for container in pod.spec.init_containers + pod.spec.containers}
    return resources | ({"": pod.spec.resources} if pod.spec.resources else {})


def _read_amounts(resources: ResourceRequirements, resource: str) -> dict[str, Quantity]:
    fields = {"requests": resources.requests, "limits": resources.limits or {}}
    return {field: amounts[resource] for field, amounts in fields.items() if amounts.get(resource)}


def _read_request(resources: ResourceRequirements, resource: str) -> Quantity | None:
    """A template that has only a limit requests that much."""
    return next(iter(_read_amounts(resources, resource).values()), None)


def _find_missing_mebibytes(container: str, written: dict[str, Quantity]) -> UnitSlip | None:
    """Finds memory in `m`, or with no unit at all, where `Mi` was meant."""
    slipped = {
        field: amount
        for field, amount in written.items()
        if amount < TOO_LITTLE_MEMORY and amount.text.removesuffix("m").isdigit() and amount.text != "1"
    }
    meant = {field: parse_quantity(f"{amount.text.removesuffix('m')}Mi") for field, amount in slipped.items()}
    return UnitSlip(container, "memory", slipped, meant) if slipped else None


def _find_excess(view: ClusterView, target: FixTarget, pod: Pod, container: str, resource: str) -> Iterator[UnitSlip]:
    """Yields the slip, if the request or the limit is a thousand times what was meant."""
    resources = _list_resources(pod)[container]
    written = _read_amounts(resources, resource)
    meant = {field: _with_smaller_unit(resource, amount) for field, amount in written.items()}
    field, request = next(iter(written.items()))
    running = _list_requests([pod for pod in target.pods if pod.spec.node_name], container, resource)
    has_run = any(amount * _SAME_ORDER >= request for amount in running)

    if request >= SMALLEST_SLIPS[resource] and not has_run:
        templates = [read_template_pod(replica_set) for replica_set in target.replica_sets[1:2]]
        before = running + _list_requests(templates, container, resource)
        earlier = next((amount for amount in before if amount / 2 <= meant[field] <= amount * _SAME_ORDER), None)
        # The ceilings take time to find, and most large requests are in proportion whatever those are.
        is_suspect = earlier or _is_out_of_proportion(resources, resource, request, math.inf)
        excess = _measure_excess(request, _list_ceilings(view, pod, resource, "requests")) if is_suspect else 0
        if earlier or (excess > 1 and _is_out_of_proportion(resources, resource, request, excess)):
            yield UnitSlip(container, resource, written, meant, excess > 1, earlier)
            return

    # A limit may well be higher than any node, so only a refusal makes it matter.
    limit = written.get("limits")
    if not limit or limit < SMALLEST_SLIPS[resource] or not request <= meant["limits"] <= request * _SAME_ORDER * 2:
        return
    if _measure_excess(limit, _list_ceilings(view, pod, resource, "limits")) >= _FAR_TOO_LARGE:
        yield UnitSlip(container, resource, {"limits": limit}, {"limits": meant["limits"]}, is_impossible=True)


def _with_smaller_unit(resource: str, amount: Quantity) -> Quantity:
    """Goes by the value, because the API server stores 1024Gi as 1Ti, and 1000 cores as 1k."""
    smaller = amount // (1024 if amount.text.endswith("i") else 1000)
    if resource != "cpu" and amount.text.endswith("G"):
        return parse_quantity(amount.text.replace("G", "M"))
    if resource != "cpu" and amount.text.endswith("T"):
        return parse_quantity(amount.text.replace("T", "G"))
    if resource != "cpu":
        smaller = max(smaller, _MEBIBYTE)
    return parse_quantity(format_quantity(resource, to_scheduler_units(resource, smaller)))


def _list_requests(pods: list[Pod], container: str, resource: str) -> list[Quantity]:
    namesakes = filter(None, (_list_resources(pod).get(container) for pod in pods))
    return list(filter(None, (_read_request(resources, resource) for resources in namesakes)))


def _list_ceilings(view: ClusterView, pod: Pod, resource: str, field: str) -> list[int]:
    """The most that each quota and LimitRange allows and, for a request, the largest node. Zero stands for none."""
    cluster = view.cluster
    limit_ranges = (limit_range for limit_range in cluster.all(LimitRange) if limit_range.namespace == pod.namespace)
    ceilings: list[int] = [item.max.get(resource, 0) for bounds in limit_ranges for item in bounds.spec.limits]
    names = [f"limits.{resource}"]
    if field == "requests":
        ceilings.append(_find_largest_usable_node(view, pod, resource))
        names += [resource, f"requests.{resource}"]
    in_scope = (quota for quota in quotas.list_quotas(cluster, pod.namespace) if quotas.is_in_quota_scope(quota, pod))
    return ceilings + [quota.spec.hard.get(name, 0) for quota in in_scope for name in names]


def _find_largest_usable_node(view: ClusterView, pod: Pod, resource: str) -> int:
    """The most that a node has which the pod is meant for. A large GPU node says nothing about an ordinary pod."""
    nodes = view.cluster.cached(_list_present_and_possible_nodes, view.pools)
    selected = find_nodes_selected_by(pod, nodes)
    tainted = nodes.find_untolerated(pod.spec.tolerations)
    return view.cluster.cached(find_most_allocatable, nodes, selected & ~tainted or selected or nodes.all, resource)


def _list_present_and_possible_nodes(cluster: Cluster, pools: NodePools) -> NodeIndex:
    """The cluster's nodes, and a new one for each pool that is scaled to zero. Karpenter's have no one size."""
    new_nodes = []
    for pool in pools.real_pools:
        if not pool.nodes and not pool.karpenter_pool:
            new_nodes += build_template_nodes(pools, pool, estimate_node_size(pools, pool, pool.spec.machine_type))
    return NodeIndex([*cluster.nodes, *new_nodes]) if new_nodes else cluster.nodes


def find_most_allocatable(_cluster: Cluster, nodes: NodeIndex, among: NodeSet, resource: str) -> int:
    """The most that one of these nodes has. It takes a cluster so that it can be cached on one."""
    return max((node.status.allocatable.get(resource, 0) for node in nodes.list_nodes(among)), default=0)


def _measure_excess(amount: int, ceilings: list[int]) -> float:
    """How many times the lowest ceiling the amount is."""
    return max((amount / ceiling for ceiling in ceilings if ceiling), default=0)


def _is_out_of_proportion(resources: ResourceRequirements, resource: str, request: Quantity, excess: float) -> bool:
    """Whether a request that is `excess` times too large also does not go with the container's other request."""
    if resource == "cpu":
        return _looks_like_millicores(request, _read_request(resources, "memory") or 0, excess)
    millicores: int = _read_request(resources, "cpu") or _CORE
    if _looks_like_millicores(millicores, request, _FAR_TOO_LARGE):
        millicores //= _CORE
    bytes_per_core = request * _CORE / max(millicores, 1)
    if excess < _FAR_TOO_LARGE or bytes_per_core <= _MOST_BYTES_PER_CORE:
        return False
    return bytes_per_core * (excess if _looks_like_mebibytes(request) else 1) >= _IMPLAUSIBLE_BYTES


def _looks_like_mebibytes(amount: Quantity) -> bool:
    """People write mebibytes as 64, 128, 200 or 750. An amount such as 90Gi or 150Gi was more likely measured."""
    figure = amount / (_GIBIBYTE if amount.text.endswith("i") else _GIGABYTE)
    return figure >= 250 or figure % 32 == 0 or figure % 100 == 0


def _looks_like_millicores(millicores: int, memory: int, excess: float) -> bool:
    """People write millicores as 20, 100 or 250, and real cores as 16, 64 or 96."""
    cores, fraction = divmod(millicores, _CORE)
    if fraction:
        return False
    if cores < 50:
        return cores % 10 == 0 and 0 < memory < cores * _TINY_BYTES_PER_CORE
    if memory < cores * _LEAST_BYTES_PER_CORE:
        return cores >= 100 or cores % 25 == 0
    return cores >= 100 and cores % 25 == 0 and excess >= _FAR_TOO_LARGE
