"""Reads the EKS, GKE and AKS pools in `terraform show -json` of a plan or a state."""

import re

import msgspec

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import PoolDefinitions
from unpend.errors import InputError
from unpend.model.kube_versions import KubeVersion
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.terraform_json import aks, eks, gke
from unpend.sources.pools.terraform_json.resources import PlanOrState, parse_terraform_resources

_CLOUDS = (eks, gke, aks)
_HOW = "pass the output of `terraform show -json`, with or without a plan file"


def read_terraform_json(document: object, path: str, catalog: MachineCatalog | None = None) -> PoolDefinitions | None:
    """None if the document is of another kind."""
    if not isinstance(document, dict):
        return None
    try:
        return _read(document, path, catalog or MachineCatalog())
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(make_printable(f"{path}: {error}")) from None


def _read(document: dict[str, object], path: str, catalog: MachineCatalog) -> PoolDefinitions | None:
    if document.keys() >= {"lineage", "terraform_version"}:
        raise InputError(f"is Terraform's own state file; {_HOW}")
    if document.get("@module") in ("terraform.ui", "tofu.ui"):
        raise InputError(f"is the log of `terraform plan -json`; {_HOW}")
    if "format_version" not in document:
        return None
    if not re.fullmatch(r"[01](\.[0-9]+)?", str(document["format_version"])):
        raise InputError("has a format_version other than 0.x or 1.x, which needs a newer unpend")
    stack = PlanOrState(parse_terraform_resources(document), path, catalog, [])
    pools = [pool for cloud in _CLOUDS for pool in cloud.list_pools(stack)]
    clusters = [
        (cluster, cloud) for cloud in _CLOUDS for cluster in stack.resources_of_type(cloud.CLUSTER_RESOURCE_TYPE)
    ]
    if len(clusters) > 1:
        stack.warnings.append(f"the pools of its {len(clusters)} clusters are taken as those of one")
    if document.get("errored"):
        stack.warnings.append("planning failed, so pools may be missing")
    if not pools:
        stack.warnings.append("it has no EKS, GKE or AKS node pool")
    versions = (cluster.values.get_text(key, quiet=True) for cluster, cloud in clusters for key in cloud.VERSION_KEYS)
    return PoolDefinitions(
        pools,
        kube_version=next((version for version in versions if KubeVersion.parse(version)), None),
        warnings=[make_printable(f"{path}: {warning}") for warning in stack.warnings],
    )
