"""Reads from a live cluster the resources from which an operator makes stuck pods, so that a fix can patch them."""

from collections import defaultdict
from collections.abc import Sequence

from unpend.catalog.operators.operator_profiles import OperatorProfile
from unpend.cluster.cluster import Cluster
from unpend.cluster.references import find_object
from unpend.delivery.operators.resource_owners import find_described_resources, list_custom_owners
from unpend.errors import ClusterError
from unpend.model.fixes import Reference
from unpend.model.kinds import SERVICE_KIND
from unpend.model.meta import ApiObject
from unpend.model.objects.custom_resources import CustomKind
from unpend.sources.api.client import ApiClient
from unpend.sources.api.custom_resources import read_custom_owners
from unpend.sources.api.discovery import discover_kinds
from unpend.sources.api.optional_resources import read_optional_kind
from unpend.sources.operator_profiles import list_resource_specs


def read_owner_objects(
    api: ApiClient, cluster: Cluster, subjects: Sequence[ApiObject], profiles: Sequence[OperatorProfile]
) -> None:
    """Adds to the cluster's inventory, and never fails: a fix of a resource that was not read is a manual one."""
    specs, inventory = list_resource_specs(profiles), cluster.inventory
    asked: set[Reference] = set()
    served: dict[tuple[str, str], CustomKind] | None = None
    # A resource that has been read may show an owner of its own.
    while True:
        current = cluster.with_new_cache()
        owners = {owner for subject in subjects for owner in list_custom_owners(current, subject)}
        owners |= {entry.target for subject in subjects for entry in find_described_resources(current, subject, specs)}
        names: defaultdict[tuple[str, str, str | None], set[str]] = defaultdict(set)
        for owner in owners - asked:
            if (owner.group, owner.kind) == (SERVICE_KIND.group, SERVICE_KIND.name):
                read_optional_kind(api, inventory, SERVICE_KIND, owner.namespace)
            elif not find_object(current, owner):
                names[owner.group, owner.kind, owner.namespace].add(owner.name)
        if not names:
            return
        asked |= owners
        if served is None:
            served = _discover(api)
        for (group, kind_name, namespace), wanted in names.items():
            if kind := served.get((group, kind_name)):
                read_custom_owners(api, inventory, kind, namespace, wanted)


def _discover(api: ApiClient) -> dict[tuple[str, str], CustomKind]:
    try:
        return {(kind.group, kind.kind): kind for kind in discover_kinds(api)}
    except ClusterError:
        return {}
