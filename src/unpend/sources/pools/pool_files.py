"""Reads what --pools names, and hands each file or document to the reader of its kind."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import MachineType, PoolDefinitions
from unpend.errors import InputError
from unpend.model.documents import from_document
from unpend.model.objects.karpenter import NodePool
from unpend.model.patches import value_at
from unpend.sources.formats.content import InputContent, make_printable, read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.pools import custom_machine_types as machine_types
from unpend.sources.pools import eksctl, terraform_json
from unpend.sources.pools.hetzner import definitions

_DATA = (".json", ".yaml", ".yml")
_KINDS = "kube-hetzner's kube.tf, the output of `terraform show -json`, an eksctl ClusterConfig or Karpenter NodePools"


class PoolFiles(NamedTuple):
    # Several if they depend on a module's version that is not known, the oldest first.
    alternatives: list[PoolDefinitions]
    machine_types: tuple[MachineType, ...]


class _Document(NamedTuple):
    path: str
    position: int
    value: Any


def read_pool_files(paths: Sequence[str], module_version: str | None) -> PoolFiles:
    inputs = {path: list(_read(path, module_version)) for path in paths}
    documents = [one for found in inputs.values() for one in found if isinstance(one, _Document)]
    # The user's types come first, since they decide which of a pool's types is the smallest.
    own = {one[:2]: machine_types.read_machine_types(one.value, one.path) for one in documents}
    machines = [machine for found in own.values() for machine in found or ()]
    alternatives = [PoolDefinitions()]
    for path, found in inputs.items():
        parts = [
            part
            for one in found
            for part in (_definitions(one, MachineCatalog(machines)) if isinstance(one, _Document) else [one])
        ]
        if not parts and not any(own[one[:2]] for one in found if isinstance(one, _Document)):
            raise InputError(make_printable(f"{path}: defines no node pools; --pools takes {_KINDS}"))
        for part in parts:
            alternatives = [_joined(before, after) for before in alternatives for after in part]
    names = [pool.name for pool in alternatives[0].pools]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(make_printable(f"pool {repeated[0]} is defined twice; give --pools the files of one cluster"))
    return PoolFiles(alternatives, tuple(machines))


def _read(path: str, module_version: str | None) -> Iterator[list[PoolDefinitions] | _Document]:
    if Path(path).is_dir():
        if any(Path(path).glob("*.tf")) and (module := definitions.read_kube_hetzner(path, module_version)):
            yield module
            return
        for file in sorted(Path(path).iterdir()):
            if file.suffix in _DATA and file.is_file() and not file.name.startswith("."):
                yield from _documents(str(file), read_input(str(file)))
        return
    content = read_input(path)
    is_data = path.removesuffix(".gz").endswith(_DATA) or content.head.lstrip().startswith(b"{")
    if not is_data and (path.endswith((".tf", ".tfvars")) or content.data.find(b"_nodepools") >= 0):
        if not Path(path).is_file():
            raise InputError(f"{content.name}: Terraform text is read from a file, not a pipe; save it as kube.tf")
        yield from filter(None, [definitions.read_kube_hetzner(path, module_version)])
    else:
        yield from _documents(path, content)


def _documents(path: str, content: InputContent) -> Iterator[_Document]:
    return (_Document(path, at, value) for at, value in enumerate(parse_documents(content)))


def _definitions(document: _Document, catalog: MachineCatalog) -> Iterator[list[PoolDefinitions]]:
    path, at, value = document
    if found := terraform_json.read_terraform_json(value, path, catalog) or eksctl.read_eksctl_config(
        value, path, at, catalog
    ):
        yield [found]
    items = value_at(value, ("items",))
    for item in items if isinstance(items, list) else [value]:
        if value_at(item, ("kind",)) == "NodePool" and str(value_at(item, ("apiVersion",))).startswith("karpenter.sh/"):
            try:
                from_document(item, NodePool)
            except msgspec.ValidationError as error:
                raise InputError(make_printable(f"{path}: a NodePool is not valid: {error}")) from None
            yield [PoolDefinitions(karpenter_manifests=[(path, item)])]


def _joined(one: PoolDefinitions, other: PoolDefinitions) -> PoolDefinitions:
    return PoolDefinitions(
        pools=[*one.pools, *other.pools],
        add_ons=[*one.add_ons, *other.add_ons],
        karpenter_manifests=[*one.karpenter_manifests, *other.karpenter_manifests],
        module_versions=one.module_versions or other.module_versions,
        kube_version=one.kube_version or other.kube_version,
        warnings=[*one.warnings, *other.warnings],
    )
