"""Reads the pools and add-ons of a kube-hetzner configuration."""

import re
from collections.abc import Iterator
from itertools import groupby

import msgspec

from unpend.catalog.pool_definitions import PoolDefinitions, VersionRange
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hetzner.add_on_deployments import build_add_ons
from unpend.sources.pools.hetzner.module_call import ModuleCall, find_module_calls
from unpend.sources.pools.hetzner.module_versions import find_possible_versions, format_module_version
from unpend.sources.pools.hetzner.pool_builder import HetznerPoolBuilder
from unpend.sources.pools.hetzner.release_facts import LAST_WITH_BROKEN_TOLERATIONS, MODULE_RELEASES, V3, ModuleVersion


def read_kube_hetzner(path: str, module_version: str | None) -> list[PoolDefinitions]:
    """Returns the definitions for each range of possible module versions that gives different ones, oldest first.

    The list is empty if the file or folder sets no pools.
    """
    configuration = TerraformConfiguration(path)
    blocks = find_module_calls(configuration)
    if not blocks:
        return []
    call = ModuleCall.from_block(configuration, blocks[0])
    versions = find_possible_versions(call, module_version)
    by_version = {version: _build_definitions(call, version, len(blocks)) for version in versions}
    if len(versions) == 1:
        return list(by_version.values())
    alternatives = []
    for _, group in groupby(versions, key=lambda version: _make_comparable(by_version[version])):
        alike_versions = list(group)
        definitions = by_version[alike_versions[0]]
        alternatives.append(definitions._replace(module_versions=_make_range(alike_versions)))
    return alternatives


def _build_definitions(call: ModuleCall, version: ModuleVersion, cluster_count: int) -> PoolDefinitions:
    builder = HetznerPoolBuilder(call, version)
    pools = builder.build_pools()
    add_ons = build_add_ons(builder.shared_arguments, version, pools)
    warnings = [
        f"{argument} is not known, so what depends on it is left out"
        for argument in builder.shared_arguments.unknown_arguments
    ]
    if cluster_count > 1:
        first_cluster = " ".join(call.block.header) or "the first"
        warnings.append(f"it defines {cluster_count} clusters, and only {first_cluster} is read")
    warnings += _list_version_warnings(call, version)
    file_name = call.block.file.content.name
    return PoolDefinitions(
        pools=pools,
        add_ons=add_ons,
        kube_version=_read_pinned_kube_version(call),
        warnings=[make_printable(f"{file_name}: {warning}") for warning in dict.fromkeys(warnings)],
    )


def _list_version_warnings(call: ModuleCall, version: ModuleVersion) -> Iterator[str]:
    if not MODULE_RELEASES[0] <= version <= MODULE_RELEASES[-1]:
        known = _make_range(MODULE_RELEASES)
        yield f"kube-hetzner {format_module_version(version)} is read like the nearest of the known releases, {known}"
    if call.value_at("cluster_autoscaler_tolerations") and version <= LAST_WITH_BROKEN_TOLERATIONS:
        failure = "renders invalid YAML in v3.0.0 to v3.1.0" if version >= V3 else "does not exist before v3"
        yield f"cluster_autoscaler_tolerations {failure}, so terraform apply fails; remove it"


def _read_pinned_kube_version(call: ModuleCall) -> str | None:
    k3s_version = call.value_at("install_k3s_version") or call.value_at("k3s_version")
    match = re.match(r"v?(1\.\d+\.\d+)", str(k3s_version))
    return match[1] if match else None


def _make_comparable(definitions: PoolDefinitions) -> object:
    """Returns a value that compares pools by their fields. A PoolSpec itself compares by identity."""
    return [msgspec.structs.astuple(pool) for pool in definitions.pools], definitions._replace(pools=())


def _make_range(versions: list[ModuleVersion]) -> VersionRange:
    return VersionRange(format_module_version(versions[0]), format_module_version(versions[-1]))
