"""The resources of a plan or a state, from all its modules."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import PoolOrigin
from unpend.model.patches import value_at
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.terraform_json.block_values import BlockValues, ValueMarks

_INDEX = re.compile(r'\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\]')


class _Instance(msgspec.Struct):
    address: str
    type: str
    name: str = ""
    mode: str = "managed"
    index: int | str | None = None
    deposed_key: str = ""
    values: dict[str, Any] | None = None
    sensitive_values: Any = None


class _Module(msgspec.Struct):
    address: str = ""
    resources: list[_Instance] | None = None
    child_modules: "list[_Module] | None" = None


class _Tree(msgspec.Struct):
    root_module: _Module | None = None


class _Change(msgspec.Struct):
    address: str
    deposed: Any = None
    change: Any = None


class _Document(msgspec.Struct):
    planned_values: _Tree | None = None
    values: _Tree | None = None
    resource_changes: list[_Change] | None = None
    configuration: Any = None


class TerraformResource(NamedTuple):
    type: str
    # Without its module, and without the key that count or for_each gives it.
    name: str
    key: int | str | None
    module: str
    is_managed: bool
    values: BlockValues

    @property
    def fallback_pool_name(self) -> str:
        """A name for a pool whose own is not known."""
        return make_printable(self.name if self.key is None else f"{self.name}-{self.key}")


class PlanOrState(NamedTuple):
    resources: Sequence[TerraformResource]
    path: str
    catalog: MachineCatalog
    warnings: list[str]

    def resources_of_type(self, kind: str) -> list[TerraformResource]:
        return [resource for resource in self.resources if resource.type == kind and resource.is_managed]

    def origin_of(self, resource: TerraformResource, *block: str) -> PoolOrigin:
        return PoolOrigin("terraform", self.path, (resource.values.address, resource.type, *block))

    def find_referenced_resource(
        self, source: TerraformResource, block: BlockValues, keys: Sequence[str], kind: str
    ) -> TerraformResource | None:
        """The resource whose id or name one of a block's keys holds, or will hold after apply."""
        candidates = [resource for resource in self.resources if resource.type == kind]
        wanted = {block.get_text(key, quiet=True) for key in keys} - {""}
        if wanted:
            return _sole(
                [one for one in candidates if wanted & {one.values.get_text(k, quiet=True) for k in ("id", "name")}]
            )
        near = [one for one in candidates if one.module == source.module]
        references = [reference for key in keys for reference in block.get_references(key)]
        named = [one for one in near if f"{kind}.{one.name}" in references] or near
        # Nothing that exists already can have an unknown id.
        new = [one for one in named if not one.values.get_text("id", quiet=True)]
        return _sole(new) or _sole([one for one in new if one.key == source.key])

    def find_cluster_values(self, pool: TerraformResource, key: str, kind: str) -> BlockValues:
        """No values, if it is defined elsewhere."""
        cluster = self.find_referenced_resource(pool, pool.values, [key], kind) or _sole(self.resources_of_type(kind))
        return (cluster.values if cluster else pool.values.with_no_values()).with_own_withheld_list()


def _sole(resources: Sequence[TerraformResource]) -> TerraformResource | None:
    return resources[0] if len(resources) == 1 else None


def parse_terraform_resources(document: object) -> list[TerraformResource]:
    """Raises msgspec.ValidationError."""
    parsed = msgspec.convert(document, _Document)
    changes = {one.address: one.change for one in parsed.resource_changes or () if not one.deposed}
    tree = parsed.planned_values or parsed.values
    modules = [tree.root_module] if tree and tree.root_module else []
    for module in modules:
        modules.extend(module.child_modules or ())
    resources = []
    for module in modules:
        expressions = _expressions(parsed.configuration, module.address)
        for one in module.resources or ():
            if one.deposed_key:
                continue
            address = _full_address(module, one)
            change = changes.get(address)
            sensitive = (one.sensitive_values, value_at(change, ("after_sensitive",)))
            marks = ValueMarks(
                value_at(change, ("after_unknown",)), sensitive, expressions.get(f"{one.type}.{one.name}")
            )
            values = BlockValues(make_printable(address), one.values, marks, [])
            resources.append(
                TerraformResource(one.type, one.name, one.index, module.address, one.mode != "data", values)
            )
    return resources


def _full_address(module: _Module, instance: _Instance) -> str:
    """Terraform 0.12 leaves the module and the index out of a state's addresses."""
    address = instance.address
    if module.address and not address.startswith("module."):
        address = f"{module.address}.{address}"
    return address if instance.index is None or address.endswith("]") else f"{address}[{json.dumps(instance.index)}]"


def _expressions(configuration: object, module_address: str) -> dict[str, object]:
    calls = _INDEX.sub("", module_address).split(".")[1::2]
    way = (step for call in calls for step in ("module_calls", call, "module"))
    resources = value_at(configuration, ("root_module", *way, "resources"))
    if not isinstance(resources, list):
        return {}
    return {str(one.get("address")): one.get("expressions", {}) for one in resources if isinstance(one, dict)}
