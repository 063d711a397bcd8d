"""Tells who keeps an object as it is, and so would undo a direct edit."""

import re
from typing import Literal, NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.model.fixes import Reference
from unpend.model.kinds import kind_of_owner
from unpend.model.meta import MANAGED_BY_LABEL, RELEASE_NAME_ANNOTATION, ApiObject
from unpend.model.objects.workloads import Job

_ARGO_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_FLUX_KUSTOMIZATION = "kustomize.toolkit.fluxcd.io/name"
_FLUX_RECONCILE = "kustomize.toolkit.fluxcd.io/reconcile"
_K3S_CHART = "helmcharts.helm.cattle.io/chart"

ManagerCategory = Literal["gitops", "add-on", "helm", "tool", "operator"]


class ObjectManager(NamedTuple):
    """A controller or tool that keeps an object as its own source says."""

    category: ManagerCategory
    # Such as "Argo CD Application shop".
    title: str
    # What ends the sentence "..., which would undo a direct edit:".
    advice: str
    # For GitOps, the kind of the custom resource that configures it.
    kind: str = ""
    # The name of the Application, HelmRelease or the like.
    name: str = ""
    # Takes the place of `advice` for a rollback.
    rollback_advice: str = ""
    # A sentence on how long a direct edit lasts, and how to make it last until the source is changed.
    respite: str = ""

    def warn_of_edit(self, target: Reference, *, is_rollback: bool = False) -> str:
        advice = self.rollback_advice if is_rollback and self.rollback_advice else self.advice
        return f"{target} is managed by {self.title}, which would undo a direct edit: {advice}."


_EDIT_IN_GIT = "change it in Git (-f or -k gives the diff)"
_REVERT_IN_GIT = "revert the commit that made the change in Git"
_EDIT_VALUES = "change its values (-f with its file, and --chart, give the diff)"
_EDIT_AT_PROVIDER = "change the add-on's settings at your provider"
_EDIT_K3S_FILE = (
    "change its file in /var/lib/rancher/k3s/server/manifests, or --disable a packaged add-on and install your own"
)

# Each title is a template, which `with_name` fills in.
ARGO_APPLICATION = ObjectManager(
    "gitops",
    "Argo CD Application {}",
    _EDIT_IN_GIT,
    "Application",
    rollback_advice=_REVERT_IN_GIT,
    respite="An edit lasts until the next sync, or for seconds with self-heal, unless you turn automated sync off.",
)
FLUX_HELM_RELEASE = ObjectManager(
    "gitops",
    "Flux HelmRelease {}",
    _EDIT_VALUES,
    "HelmRelease",
    rollback_advice=_REVERT_IN_GIT,
    respite="An edit lasts until the next upgrade or correction of drift, unless you suspend the HelmRelease.",
)
_FLUX_KUSTOMIZATION_MANAGER = ObjectManager(
    "gitops",
    "Flux Kustomization {}",
    _EDIT_IN_GIT,
    "Kustomization",
    rollback_advice=_REVERT_IN_GIT,
    respite="An edit lasts until the next reconciliation, unless you suspend the Kustomization.",
)
K3S_HELM_CHART = ObjectManager("gitops", "k3s HelmChart {}", _EDIT_VALUES, "HelmChart")


class _Sign(NamedTuple):
    """A label or annotation that a manager leaves on its objects."""

    key: str
    # For the whole value. Its group is the manager's name.
    pattern: str
    manager: ObjectManager


# The first that matches counts.
_SIGNS = (
    _Sign(_ARGO_TRACKING_ID, r"(?:[^:_]*_)?([^:]+):.*", ARGO_APPLICATION),
    _Sign("argocd.argoproj.io/instance", r"(?:[^_]*_)?(.+)", ARGO_APPLICATION),
    _Sign("helm.toolkit.fluxcd.io/name", "(.+)", FLUX_HELM_RELEASE),
    _Sign(_FLUX_KUSTOMIZATION, "(.+)", _FLUX_KUSTOMIZATION_MANAGER),
    _Sign(
        "objectset.rio.cattle.io/owner-gvk",
        r"k3s\.cattle\.io/v1, Kind=Addon()",
        ObjectManager("add-on", "the k3s add-on controller", _EDIT_K3S_FILE),
    ),
    _Sign(
        "addonmanager.kubernetes.io/mode",
        "Reconcile()",
        ObjectManager("add-on", "the cluster's add-on manager", _EDIT_AT_PROVIDER),
    ),
    _Sign("kubernetes.azure.com/managedby", "aks()", ObjectManager("add-on", "AKS", _EDIT_AT_PROVIDER)),
    _Sign("eks.amazonaws.com/component", "(.+)", ObjectManager("add-on", "EKS add-on {}", _EDIT_AT_PROVIDER)),
    _Sign(MANAGED_BY_LABEL, "(?i:eks)()", ObjectManager("add-on", "an EKS add-on", _EDIT_AT_PROVIDER)),
    _Sign(
        RELEASE_NAME_ANNOTATION,
        "(.+)",
        ObjectManager("helm", "Helm release {}", "change the release's values before its next upgrade"),
    ),
    _Sign(
        MANAGED_BY_LABEL,
        "(?i)(terraform|opentofu|pulumi|ansible|tanka)",
        ObjectManager("tool", "{}", "change it in its source too"),
    ),
)
MANAGER_METADATA_KEYS = (_FLUX_RECONCILE, *(sign.key for sign in _SIGNS))
# These write an object once, and leave it.
_INSTALLERS = re.compile(r"(?i)(helm|tiller|kustomize|kubectl|skaffold|tilt|manual).*")


def with_name(manager: ObjectManager, name: str) -> ObjectManager:
    """Fills in the title of one of the templates in this module."""
    return manager._replace(title=manager.title.format(name), name=name)


def find_manager(cluster: Cluster, subject: ApiObject) -> ObjectManager | None:
    """Finds the manager from the object's owner, labels and annotations. None means that a direct edit lasts."""
    owner = subject.controller
    # What a built-in controller makes only inherits its labels and annotations.
    if subject.kind == "Node" or (owner and kind_of_owner(owner)):
        return None
    if owner:
        return ObjectManager("operator", f"the operator of {owner.kind} {owner.name}", f"change that {owner.kind}")
    metadata = _read_effective_metadata(subject)
    for sign in _SIGNS:
        match = re.fullmatch(sign.pattern, metadata[sign.key]) if sign.key in metadata else None
        if not match:
            continue
        is_k3s_chart = sign.manager.category == "helm" and match[1] in cluster.cached(_list_k3s_charts)
        return with_name(K3S_HELM_CHART if is_k3s_chart else sign.manager, match[1])
    managed_by = metadata.get(MANAGED_BY_LABEL)
    # A StatefulSet copies its labels to its claims.
    if not managed_by or _INSTALLERS.fullmatch(managed_by) or subject.kind == "PersistentVolumeClaim":
        return None
    return ObjectManager("operator", managed_by, "change the operator's settings or its custom resource")


def _read_effective_metadata(subject: ApiObject) -> dict[str, str]:
    """Its labels and annotations, without those that their own manager ignores."""
    metadata = subject.metadata.labels | subject.metadata.annotations
    if not metadata.get(_ARGO_TRACKING_ID, "").endswith(f"/{subject.name}"):
        # It was copied from another object.
        metadata.pop(_ARGO_TRACKING_ID, None)
    if metadata.get(_FLUX_RECONCILE) == "disabled":
        metadata.pop(_FLUX_KUSTOMIZATION, None)
    return metadata


def _list_k3s_charts(cluster: Cluster) -> set[str | None]:
    """k3s leaves no label on what it installs with Helm, but does on the Job that runs Helm."""
    return {installer.metadata.labels.get(_K3S_CHART) for installer in (*cluster.all(Job), *cluster.pods)}
