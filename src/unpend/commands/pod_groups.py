"""Joins the bare pods that one change of an operator's resource would reach, so that one fix must place them all."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.delivery.operators.resource_owners import find_described_resources
from unpend.model.documents import to_document
from unpend.model.objects.pods import Pod
from unpend.model.patches import value_at
from unpend.model.templates import find_container_paths
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.sources.operator_profiles import list_resource_specs
from unpend.view import ClusterView


class PodGroup(FixTarget):
    """Waiting pods that come from the same fields. The first is the subject, and the others get its changes."""

    def __init__(self, cluster: Cluster, pods: Sequence[Pod]) -> None:
        super().__init__(cluster, pods[0])
        self._members = pods

    @cached_property
    def pods(self) -> list[Pod]:
        return list(self._members)


def group_waiting_siblings(view: ClusterView, pod: Pod) -> dict[Pod, FixTarget]:
    """Gives a target to each waiting pod of this pod's controller, if a profile tells which fields it comes from.

    The groups are the same whichever pod is asked about, and so are the ids of their fixes.
    """
    groups: dict[Hashable, list[Pod]] = {}
    for sibling in sorted(view.cluster.siblings_of(pod), key=lambda sibling: sibling.name):
        if sibling.is_waiting_for_scheduler:
            fields = _identify_fields(view, sibling) or sibling
            key = fields, _encode_needs(sibling), _identify_blockers(view, sibling)
            groups.setdefault(key, []).append(sibling)
    targets = (PodGroup(view.cluster, pods) for pods in groups.values())
    return {member: target for target in targets for member in target.pods}


def _identify_fields(view: ClusterView, pod: Pod) -> tuple[Hashable, ...]:
    described = find_described_resources(view.cluster, pod, list_resource_specs(view.operator_profiles))
    return tuple((target, spec, spec.item and pod.metadata.labels.get(spec.item.label)) for target, spec in described)


def _encode_needs(pod: Pod) -> bytes:
    """A pod from before the resource's last change differs from the others in these."""
    document = to_document(pod)
    sizes = {name: value_at(document, (*path, "resources")) for name, path in find_container_paths(document).items()}
    placement = [value_at(document, ("spec", key)) for key in ("nodeSelector", "tolerations", "affinity")]
    return msgspec.json.encode((sizes, placement), order="sorted")


def _identify_blockers(view: ClusterView, pod: Pod) -> frozenset[Hashable]:
    """A pod that its own claim or volume holds back needs a fix of its own."""
    result = view.scheduler.schedule(pod)
    if result is None:
        return frozenset()
    blockers = (*result.prefilter_blockers, *(failure.blocker for failure in result.filter_result.failures))
    return frozenset(blocker.key for blocker in blockers)
