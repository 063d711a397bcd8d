"""Reads the pools and add-ons of a kube-hetzner configuration."""

import re
from itertools import groupby

import msgspec

from unpend.catalog.pool_definitions import PoolDefinitions
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hetzner import release_facts as facts
from unpend.sources.pools.hetzner.add_on_deployments import build_add_ons
from unpend.sources.pools.hetzner.module_call import ModuleCall, find_module_calls
from unpend.sources.pools.hetzner.module_versions import find_possible_versions, format_module_version
from unpend.sources.pools.hetzner.pool_builder import HetznerPoolBuilder
from unpend.sources.pools.hetzner.release_facts import ModuleVersion


def read_kube_hetzner(path: str, module_version: str | None) -> list[PoolDefinitions]:
    """One definition for each range of possible module versions that differs, oldest first; none without pools."""
    configuration = TerraformConfiguration(path)
    if not (blocks := find_module_calls(configuration)):
        return []
    call = ModuleCall.from_block(configuration, blocks[0])
    versions = find_possible_versions(call, module_version)
    by_version = {version: _definition(call, version, len(blocks)) for version in versions}
    ranges = [list(alike) for _, alike in groupby(versions, lambda version: _comparable(by_version[version]))]
    return [by_version[one[0]]._replace(module_versions=_spanned(one) if len(versions) > 1 else "") for one in ranges]


def _definition(call: ModuleCall, version: ModuleVersion, calls: int) -> PoolDefinitions:
    maker = HetznerPoolBuilder(call, version)
    pools = maker.build_pools()
    installed = build_add_ons(maker.shared_arguments, version, pools)
    warnings = [
        f"{one} is not known, so what depends on it is left out" for one in maker.shared_arguments.unknown_arguments
    ]
    if calls > 1:
        warnings.append(f"it defines {calls} clusters, and only {' '.join(call.block.header) or 'the first'} is read")
    if not facts.MODULE_RELEASES[0] <= version <= facts.MODULE_RELEASES[-1]:
        known = _spanned(facts.MODULE_RELEASES)
        warnings.append(
            f"kube-hetzner {format_module_version(version)} is read like the nearest of the known releases, {known}"
        )
    if call.value_at("cluster_autoscaler_tolerations") and version <= facts.LAST_WITH_BROKEN_TOLERATIONS:
        trouble = "renders invalid YAML in v3.0.0 to v3.1.0" if version >= facts.V3 else "does not exist before v3"
        warnings.append(f"cluster_autoscaler_tolerations {trouble}, so terraform apply fails; remove it")
    pinned = re.match(r"v?(1\.\d+\.\d+)", str(call.value_at("install_k3s_version") or call.value_at("k3s_version")))
    return PoolDefinitions(
        pools=pools,
        add_ons=installed,
        kube_version=pinned[1] if pinned else None,
        warnings=[make_printable(f"{call.block.file.content.name}: {one}") for one in dict.fromkeys(warnings)],
    )


def _comparable(definition: PoolDefinitions) -> PoolDefinitions:
    return definition._replace(pools=[msgspec.structs.astuple(one) for one in definition.pools])  # type: ignore[misc]


def _spanned(versions: list[ModuleVersion]) -> str:
    return " to ".join(dict.fromkeys((format_module_version(versions[0]), format_module_version(versions[-1]))))
