"""The labels and taints of a kube-hetzner pool: those that the user wrote, and the labels that are added to them."""

import re
from typing import Literal

import msgspec

from unpend.model.objects.nodes import REGION_LABEL, Taint
from unpend.sources.pools.hcl.syntax import HclPath
from unpend.sources.pools.hetzner import release_facts
from unpend.sources.pools.hetzner.module_call import ArgumentReader, PoolEntry
from unpend.sources.pools.hetzner.release_facts import AUTOSCALER_POOL_LABELS_SINCE, V3, ModuleVersion

_TAINT = re.compile(r"([^=:\s]+)(?:=([^:]*))?:(NoSchedule|PreferNoSchedule|NoExecute)")


class _AutoscalerTaint(msgspec.Struct):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""


def parse_hetzner_taint(text: str) -> Taint | None:
    """Parses "key=value:Effect" or "key:Effect". Returns None for any other text."""
    match = _TAINT.fullmatch(text.strip())
    return Taint(*match.groups("")) if match else None


def read_user_labels(reader: ArgumentReader, entry: PoolEntry, version: ModuleVersion) -> dict[str, str]:
    if entry.is_autoscaled and version >= AUTOSCALER_POOL_LABELS_SINCE:
        return reader.get((*entry.pool_path, "labels"), dict[str, str]) or {}
    labels = {}
    for path in _list_string_list_paths(entry, "labels"):
        for text in reader.get(path, list[str]) or ():
            if text:
                key, _, value = text.partition("=")
                labels[key] = value
    return labels


def read_user_taints(reader: ArgumentReader, entry: PoolEntry, version: ModuleVersion) -> list[Taint]:
    if entry.is_autoscaled and version >= AUTOSCALER_POOL_LABELS_SINCE:
        written_taints = reader.get((*entry.pool_path, "taints"), list[_AutoscalerTaint]) or []
        return [Taint(taint.key, taint.value, taint.effect) for taint in written_taints]
    taints = []
    for path in _list_string_list_paths(entry, "taints"):
        for index, text in enumerate(reader.get(path, list[str]) or ()):
            if taint := parse_hetzner_taint(text):
                taints.append(taint)
            elif text:
                raise reader.call.make_error((*path, index), "is not a taint such as key=value:NoSchedule")
    return taints


def _list_string_list_paths(entry: PoolEntry, field: str) -> list[HclPath]:
    """Lists where labels or taints are written as strings. In old releases, all autoscaled pools share one list."""
    if entry.is_autoscaled:
        return [(f"autoscaler_{field}",)]
    return [(*path, field) for path in entry.paths]


def build_module_labels(
    reader: ArgumentReader,
    shared_arguments: ArgumentReader,
    entry: PoolEntry,
    version: ModuleVersion,
    *,
    has_control_plane_taint: bool,
) -> dict[str, str]:
    """Returns the labels that the module and k3s add to a pool's nodes."""
    labels = {}
    distribution = reader.get(("kubernetes_distribution",), str, "k3s")
    upgrade_argument = "automatically_upgrade_kubernetes" if version >= V3 else "automatically_upgrade_k3s"
    if distribution and reader.get((upgrade_argument,), bool, default=True):
        labels[f"{distribution}_upgrade"] = "true"
    if entry.is_control_plane:
        labels[release_facts.CONTROL_PLANE_ROLE] = "true"
        if _has_master_label(shared_arguments, version):
            labels[release_facts.MASTER_ROLE] = "true"
        if has_control_plane_taint:
            labels[release_facts.NO_LOAD_BALANCERS_LABEL] = "true"
    elif reader.get(("exclude_agents_from_external_load_balancers",), bool):
        labels[release_facts.NO_LOAD_BALANCERS_LABEL] = "true"
    if _has_swap_label(reader, entry, version):
        labels[release_facts.SWAP_LABEL] = "enabled"
    return labels


def build_location_labels(location: str, *, has_control_plane_taint: bool) -> dict[str, str]:
    """Returns the labels that Hetzner's cloud controller and CSI driver add to a node."""
    if not location:
        return {}
    if has_control_plane_taint:
        return {REGION_LABEL: location}
    return {REGION_LABEL: location, release_facts.VOLUME_LOCATION_LABEL: location}


def _has_master_label(shared_arguments: ArgumentReader, version: ModuleVersion) -> bool:
    """Tells whether the cluster's k3s is old enough to give control planes the master role too."""
    for name in ("install_k3s_version", "k3s_version", "initial_k3s_channel", "k3s_channel"):
        k3s_version = shared_arguments.get((name,), str) or ""
        if match := re.match(r"v?1\.(\d+)", k3s_version):
            return int(match[1]) <= release_facts.LAST_K3S_MINOR_WITH_MASTER
    return version < V3


def _has_swap_label(reader: ArgumentReader, entry: PoolEntry, version: ModuleVersion) -> bool:
    if version >= release_facts.ZRAM_IS_SWAP_SINCE:
        return any(reader.get((*entry.pool_path, field), str) for field in ("swap_size", "zram_size"))
    return not entry.is_autoscaled and bool(reader.get((*entry.pool_path, "swap_size"), str))
