"""Recognizes the output of `terraform show -json`, and collects the pools of each cloud from it."""

import re

import msgspec

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import PoolDefinitions
from unpend.errors import InputError
from unpend.model.kube_versions import KubeVersion
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.terraform_json.aks import AKS_READER
from unpend.sources.pools.terraform_json.eks import EKS_READER
from unpend.sources.pools.terraform_json.gke import GKE_READER
from unpend.sources.pools.terraform_json.plan_or_state import CloudReader, PlanOrState
from unpend.sources.pools.terraform_json.resources import parse_terraform_resources

_CLOUD_READERS: tuple[CloudReader, ...] = (EKS_READER, GKE_READER, AKS_READER)
_HINT = "pass the output of `terraform show -json`, with or without a plan file"


def read_terraform_json(document: object, path: str, catalog: MachineCatalog | None = None) -> PoolDefinitions | None:
    """Returns the pools of a plan or a state, or None if the document does not come from Terraform."""
    if not isinstance(document, dict):
        return None
    try:
        _refuse_unsupported_output(document)
        if "format_version" not in document:
            return None
        return _read_definitions(document, path, catalog or MachineCatalog())
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(make_printable(f"{path}: {error}")) from None


def _refuse_unsupported_output(document: dict[str, object]) -> None:
    if document.keys() >= {"lineage", "terraform_version"}:
        raise InputError(f"is Terraform's own state file; {_HINT}")
    if document.get("@module") in ("terraform.ui", "tofu.ui"):
        raise InputError(f"is the log of `terraform plan -json`; {_HINT}")
    if "format_version" in document and not re.fullmatch(r"[01](\.[0-9]+)?", str(document["format_version"])):
        raise InputError("has a format_version other than 0.x or 1.x, which needs a newer unpend")


def _read_definitions(document: dict[str, object], path: str, catalog: MachineCatalog) -> PoolDefinitions:
    warnings: list[str] = []
    plan = PlanOrState(parse_terraform_resources(document), path, catalog, warnings)
    pools = [pool for cloud in _CLOUD_READERS for pool in cloud.list_pools(plan)]
    cluster_count = sum(len(plan.resources_of_type(cloud.cluster_type)) for cloud in _CLOUD_READERS)
    if cluster_count > 1:
        warnings.append(f"the pools of its {cluster_count} clusters are taken as those of one")
    if document.get("errored"):
        warnings.append("planning failed, so pools may be missing")
    if not pools:
        warnings.append("it has no EKS, GKE or AKS node pool")
    return PoolDefinitions(
        pools,
        kube_version=_find_kube_version(plan),
        warnings=[make_printable(f"{path}: {warning}") for warning in warnings],
    )


def _find_kube_version(plan: PlanOrState) -> str | None:
    for cloud in _CLOUD_READERS:
        for cluster in plan.resources_of_type(cloud.cluster_type):
            for key in cloud.version_keys:
                version = cluster.values.get_text(key, quiet=True)
                if KubeVersion.parse(version):
                    return version
    return None
