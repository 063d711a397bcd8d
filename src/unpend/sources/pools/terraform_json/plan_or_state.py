"""What the reader of each cloud is given, and what it must provide."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import PoolOrigin, PoolSpec
from unpend.model.kube_versions import KubeVersion
from unpend.sources.pools.terraform_json.block_values import BlockValues
from unpend.sources.pools.terraform_json.resources import TerraformResource


class PlanOrState(NamedTuple):
    """The resources of one document, with the list to which its readers add their warnings."""

    resources: Sequence[TerraformResource]
    path: str
    catalog: MachineCatalog
    warnings: list[str]

    def resources_of_type(self, resource_type: str) -> list[TerraformResource]:
        """Lists the resources of a type, without data sources."""
        return [resource for resource in self.resources if resource.type == resource_type and resource.is_managed]

    def origin_of(self, resource: TerraformResource, *nested_block: str) -> PoolOrigin:
        return PoolOrigin("terraform", self.path, (resource.values.address, resource.type, *nested_block))

    def find_referenced_resource(
        self, referrer: TerraformResource, block: BlockValues, keys: Sequence[str], resource_type: str
    ) -> TerraformResource | None:
        """Finds the resource or data source whose id or name one of a block's keys holds, or will hold after apply.

        Returns None unless exactly one fits.
        """
        candidates = [resource for resource in self.resources if resource.type == resource_type]
        if identifiers := _read_identifiers(block, keys):
            return _get_only(
                [
                    resource
                    for resource in candidates
                    if identifiers & _read_identifiers(resource.values, ("id", "name"))
                ]
            )
        # The keys are not known yet, so go by what the configuration refers to.
        in_same_module = [resource for resource in candidates if resource.module == referrer.module]
        references = [reference for key in keys for reference in block.get_references(key)]
        referenced = [resource for resource in in_same_module if f"{resource_type}.{resource.name}" in references]
        candidates = referenced or in_same_module
        # Nothing that exists already can have an unknown id.
        not_created = [resource for resource in candidates if not resource.values.get_text("id", quiet=True)]
        with_same_key = [resource for resource in not_created if resource.key == referrer.key]
        return _get_only(not_created) or _get_only(with_same_key)

    def find_cluster_values(self, pool: TerraformResource, cluster_key: str, cluster_type: str) -> BlockValues:
        """Returns the values of a pool's cluster. They are empty if the cluster is defined elsewhere."""
        cluster = self.find_referenced_resource(pool, pool.values, [cluster_key], cluster_type)
        if not cluster:
            cluster = _get_only(self.resources_of_type(cluster_type))
        values = cluster.values if cluster else pool.values.with_no_values()
        return values.with_own_withheld_list()


class CloudReader(NamedTuple):
    """How to read one cloud's resources."""

    # The type of the resource that defines a cluster.
    cluster_type: str
    # The keys of that resource that may hold the Kubernetes version, the best first.
    version_keys: tuple[str, ...]
    list_pools: Callable[[PlanOrState], Iterable[PoolSpec]]


def choose_kube_version(pool_version: str, cluster: BlockValues, version_keys: Sequence[str]) -> KubeVersion | None:
    """Returns a pool's own Kubernetes version if it has one, and otherwise its cluster's."""
    for text in [pool_version, *map(cluster.get_text, version_keys)]:
        if version := KubeVersion.parse(text):
            return version
    return None


def _read_identifiers(values: BlockValues, keys: Sequence[str]) -> set[str]:
    return {values.get_text(key, quiet=True) for key in keys} - {""}


def _get_only(resources: Sequence[TerraformResource]) -> TerraformResource | None:
    return resources[0] if len(resources) == 1 else None
