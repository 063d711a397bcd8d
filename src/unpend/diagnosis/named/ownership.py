"""Who owns whom, across custom resources, workloads and pods.

Operators often leave `controller` unset in a reference, so every reference counts here.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from unpend.catalog.operators.operator_kinds import OPERATOR_KINDS
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.not_created.failed_create import list_pod_controllers
from unpend.model.meta import ApiObject, ObjectMeta, OwnerReference, parse_api_group
from unpend.model.objects.custom_resources import CustomKind, CustomResource
from unpend.model.objects.workloads import CronJob

# By the kind and the name of the owner, each dependent with its reference to it.
_DependentsByOwner = Mapping[tuple[str, str], Sequence[tuple[ApiObject, OwnerReference]]]


def list_owner_kinds(objects: Iterable[ApiObject]) -> set[CustomKind]:
    """Lists the custom kinds that own any of the objects. The group of a custom resource always has a dot."""
    owners = {(owner.kind, owner.api_version) for item in objects for owner in item.metadata.owner_references}
    kinds = (CustomKind(kind, parse_api_group(api_version)) for kind, api_version in owners)
    return {kind for kind in kinds if "." in kind.group}


def list_pods_and_workloads(cluster: Cluster) -> Iterator[ApiObject]:
    yield from cluster.pods
    yield from list_pod_controllers(cluster)
    yield from cluster.all(CronJob)


def find_kinds_called(cluster: Cluster, word: str) -> list[CustomKind]:
    """Finds the kinds that the word may mean: among those that a server has told, or else that objects show."""
    inventory = cluster.inventory
    if served := [kind for kind in inventory.custom_kinds if kind.is_called(word)]:
        return served
    kinds = {resource.custom_kind for resource in inventory.custom_resources}
    for item in (*list_pods_and_workloads(cluster), *inventory.custom_resources):
        for owner in item.metadata.owner_references:
            if owner.group is None or "." in owner.group:
                kinds.add(CustomKind(owner.kind, owner.group or ""))
    return sorted(kind for kind in kinds if OPERATOR_KINDS.get((kind.group, kind.kind), kind).is_called(word))


def list_descendants(cluster: Cluster, owners: Iterable[ApiObject]) -> list[ApiObject]:
    """Lists all that the objects own, directly or not."""
    dependents_by_owner = cluster.cached(_index_dependents)
    found: dict[ApiObject, None] = {}
    unvisited = list(owners)
    while unvisited:
        owner = unvisited.pop()
        for dependent, reference in dependents_by_owner.get((owner.kind, owner.name), ()):
            if dependent not in found and _is_owner(owner, dependent, reference):
                found[dependent] = None
                unvisited.append(dependent)
    return list(found)


def list_missing_owners(cluster: Cluster, kinds: Iterable[CustomKind], name: str) -> list[CustomResource]:
    """Makes a stand-in with no status for each owner of that name that references tell of."""
    owners = {}
    for kind in kinds:
        for dependent, reference in cluster.cached(_index_dependents).get((kind.kind, name), ()):
            if reference.group in (None, kind.group):
                owner = CustomResource(
                    ObjectMeta(name, dependent.namespace), reference.api_version, kind_name=kind.kind
                )
                owners[owner.key] = owner
    return list(owners.values())


def _is_owner(owner: ApiObject, dependent: ApiObject, reference: OwnerReference) -> bool:
    return owner.namespace in ("", dependent.namespace) and reference.is_same_as(owner.as_owner)


def _index_dependents(cluster: Cluster) -> _DependentsByOwner:
    dependents = defaultdict(list)
    for item in (*list_pods_and_workloads(cluster), *cluster.inventory.custom_resources):
        for reference in item.metadata.owner_references:
            dependents[reference.kind, reference.name].append((item, reference))
    return dict(dependents)
