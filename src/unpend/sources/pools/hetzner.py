"""Reads the pools and add-ons of a kube-hetzner configuration."""

import re
from itertools import groupby

import msgspec

from unpend.model.pools import Definition
from unpend.sources.content import printable
from unpend.sources.pools import hetzner_facts as facts
from unpend.sources.pools.hcl_configuration import Configuration
from unpend.sources.pools.hetzner_add_ons import add_ons
from unpend.sources.pools.hetzner_facts import Version
from unpend.sources.pools.hetzner_module import Call, calls_in
from unpend.sources.pools.hetzner_pools import Pools
from unpend.sources.pools.hetzner_versions import named, possible


def read(path: str, module_version: str | None) -> list[Definition]:
    """One definition for each range of possible module versions that differs, oldest first; none without pools."""
    configuration = Configuration(path)
    if not (blocks := calls_in(configuration)):
        return []
    call = Call.of(configuration, blocks[0])
    versions = possible(call, module_version)
    by_version = {version: _definition(call, version, len(blocks)) for version in versions}
    ranges = [list(alike) for _, alike in groupby(versions, lambda version: _comparable(by_version[version]))]
    return [by_version[one[0]]._replace(versions=_spanned(one) if len(versions) > 1 else "") for one in ranges]


def _definition(call: Call, version: Version, calls: int) -> Definition:
    maker = Pools(call, version)
    pools = maker.all()
    installed = add_ons(maker.general, version, pools)
    warnings = [f"{one} is not known, so what depends on it is left out" for one in maker.general.unknown]
    if calls > 1:
        warnings.append(f"it defines {calls} clusters, and only {' '.join(call.block.header) or 'the first'} is read")
    if not facts.RELEASES[0] <= version <= facts.RELEASES[-1]:
        known = _spanned(facts.RELEASES)
        warnings.append(f"kube-hetzner {named(version)} is read like the nearest of the known releases, {known}")
    if call.at("cluster_autoscaler_tolerations") and version <= facts.LAST_WITH_BROKEN_TOLERATIONS:
        trouble = "renders invalid YAML in v3.0.0 to v3.1.0" if version >= facts.V3 else "does not exist before v3"
        warnings.append(f"cluster_autoscaler_tolerations {trouble}, so terraform apply fails; remove it")
    pinned = re.match(r"v?(1\.\d+\.\d+)", str(call.at("install_k3s_version") or call.at("k3s_version")))
    return Definition(
        pools=pools,
        add_ons=installed,
        kube_version=pinned[1] if pinned else None,
        warnings=[printable(f"{call.block.file.content.name}: {one}") for one in dict.fromkeys(warnings)],
    )


def _comparable(definition: Definition) -> Definition:
    return definition._replace(pools=[msgspec.structs.astuple(one) for one in definition.pools])  # type: ignore[misc]


def _spanned(versions: list[Version]) -> str:
    return " to ".join(dict.fromkeys((named(versions[0]), named(versions[-1]))))
