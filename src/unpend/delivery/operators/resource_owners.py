"""Finds the resources that may hold the settings of an operator's pod or workload."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unpend.catalog.operators.operator_profiles import ResourceSpec
from unpend.cluster.cluster import Cluster
from unpend.cluster.references import find_object
from unpend.model.documents import to_document
from unpend.model.fixes import Reference
from unpend.model.kinds import kind_of_owner
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.patches import value_at


class DescribedResource(NamedTuple):
    """A resource, which need not have been read, and an entry of a profile that fits it and the pods."""

    target: Reference
    spec: ResourceSpec


def list_custom_owners(cluster: Cluster, subject: ApiObject) -> list[Reference]:
    """The custom resources above an object, the nearest first, as far as they can be seen."""
    owners: list[Reference] = []
    controller = cluster.top_owner_of(subject)
    while controller and not kind_of_owner(controller):
        owner = Reference(controller.api_version, controller.kind, subject.namespace or None, controller.name)
        if owner in owners:
            break
        owners.append(owner)
        resource = find_object(cluster, owner)
        controller = resource.controller if resource else None
    return owners


def read_pod_labels(subject: ApiObject) -> dict[str, str]:
    """The labels of a pod, or those of a workload and its template."""
    if isinstance(subject, Pod):
        return subject.metadata.labels
    labels = value_at(to_document(subject), ("spec", "template", "metadata", "labels"))
    return subject.metadata.labels | (labels if isinstance(labels, dict) else {})


def find_described_resources(
    cluster: Cluster, subject: ApiObject, specs: Sequence[ResourceSpec]
) -> Iterator[DescribedResource]:
    """Yields them in the order of the entries."""
    labels = read_pod_labels(subject)
    owners = {(owner.group, owner.kind): owner for owner in list_custom_owners(cluster, subject)}
    for spec in specs:
        if not spec.pod_labels.items() <= labels.items():
            continue
        if owner := owners.get((spec.group, spec.kind)):
            yield DescribedResource(owner, spec)
        elif name := labels.get(spec.name_label):
            namespace = labels.get(spec.namespace_label, subject.namespace)
            yield DescribedResource(Reference(spec.api_version, spec.kind, namespace, str(name)), spec)
