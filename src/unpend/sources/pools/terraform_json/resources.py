"""Flattens a plan or a state into a list of the resources of all its modules."""

import json
import re
from typing import Any, NamedTuple

import msgspec

from unpend.model.patches import value_at
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.terraform_json.block_values import BlockValues, ValueMarks

# The [0] or ["key"] that count or for_each adds to an address.
_INSTANCE_KEY = re.compile(r'\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\]')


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


class _Values(msgspec.Struct):
    root_module: _Module | None = None


class _ResourceChange(msgspec.Struct):
    address: str
    deposed: Any = None
    change: Any = None


class _Document(msgspec.Struct):
    planned_values: _Values | None = None
    values: _Values | None = None
    resource_changes: list[_ResourceChange] | None = None
    configuration: Any = None


class TerraformResource(NamedTuple):
    """One instance of a resource or of a data source."""

    type: str
    # Without its module, and without the key that count or for_each gives it.
    name: str
    key: int | str | None
    module: str
    # False for a data source.
    is_managed: bool
    values: BlockValues

    @property
    def fallback_pool_name(self) -> str:
        """A name for a pool whose own is not known."""
        return make_printable(self.name if self.key is None else f"{self.name}-{self.key}")


def parse_terraform_resources(document: object) -> list[TerraformResource]:
    """Lists the resources, without deposed ones. Raises msgspec.ValidationError for a malformed document."""
    parsed = msgspec.convert(document, _Document)
    changes = {entry.address: entry.change for entry in parsed.resource_changes or () if not entry.deposed}
    resources = []
    for module in _list_modules(parsed):
        expressions = _read_expressions(parsed.configuration, module.address)
        for instance in module.resources or ():
            if instance.deposed_key:
                continue
            address = _build_full_address(module, instance)
            change = changes.get(address)
            marks = ValueMarks(
                unknown=value_at(change, ("after_unknown",)),
                sensitive=(instance.sensitive_values, value_at(change, ("after_sensitive",))),
                expressions=expressions.get(f"{instance.type}.{instance.name}"),
            )
            resource = TerraformResource(
                type=instance.type,
                name=instance.name,
                key=instance.index,
                module=module.address,
                is_managed=instance.mode != "data",
                values=BlockValues(make_printable(address), instance.values, marks, withheld=[]),
            )
            resources.append(resource)
    return resources


def _list_modules(document: _Document) -> list[_Module]:
    """Lists the root module and all below it, level by level."""
    values = document.planned_values or document.values
    if not values or not values.root_module:
        return []
    modules = [values.root_module]
    # The loop goes on through the modules that it appends.
    for module in modules:
        modules.extend(module.child_modules or ())
    return modules


def _build_full_address(module: _Module, instance: _Instance) -> str:
    """Adds the module and the index, which Terraform 0.12 leaves out of a state's addresses."""
    address = instance.address
    if module.address and not address.startswith("module."):
        address = f"{module.address}.{address}"
    if instance.index is not None and not address.endswith("]"):
        address += f"[{json.dumps(instance.index)}]"
    return address


def _read_expressions(configuration: object, module_address: str) -> dict[str, object]:
    """Returns what the configuration sets for each resource of a module, by the resource's type and name."""
    # An address such as module.eks.module.group["web"] gives the calls eks and group.
    call_names = _INSTANCE_KEY.sub("", module_address).split(".")[1::2]
    module = value_at(configuration, ("root_module",))
    for call_name in call_names:
        module = value_at(module, ("module_calls", call_name, "module"))
    resources = value_at(module, ("resources",))
    if not isinstance(resources, list):
        return {}
    return {
        str(resource.get("address")): resource.get("expressions", {})
        for resource in resources
        if isinstance(resource, dict)
    }
