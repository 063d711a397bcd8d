"""Who keeps an object as it is, and so would undo a direct edit."""

import re
from typing import Literal, NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.model.kinds import kind_of_owner
from unpend.model.meta import ApiObject
from unpend.model.objects.workloads import Job

MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
RELEASE_NAME_ANNOTATION = "meta.helm.sh/release-name"
_ARGO_TRACKING = "argocd.argoproj.io/tracking-id"
_FLUX_RECONCILE = "kustomize.toolkit.fluxcd.io/reconcile"
_K3S_CHART = "helmcharts.helm.cattle.io/chart"

ManagerCategory = Literal["gitops", "add-on", "helm", "tool", "operator"]


class ObjectManager(NamedTuple):
    category: ManagerCategory
    # "Argo CD Application shop"
    title: str
    # What ends the sentence "..., and would undo a direct edit".
    advice: str
    # The name of the Application, HelmRelease or the like.
    name: str = ""


class _Mark(NamedTuple):
    key: str
    # For the whole value of the label or annotation. Its group is the manager's name.
    pattern: str
    family: ManagerCategory
    title: str
    remedy: str


_IN_GIT = "change it in Git (-f or -k gives the diff)"
_IN_VALUES = "change its values (-f with its file, and --chart, give the diff)"
_IN_CLOUD = "change the add-on's settings at your provider"
_IN_OPERATOR = "change the operator's settings or its custom resource"
# The first that matches counts.
_MARKS = (
    _Mark(_ARGO_TRACKING, r"(?:[^:_]*_)?([^:]+):.*", "gitops", "Argo CD Application {}", _IN_GIT),
    _Mark("argocd.argoproj.io/instance", r"(?:[^_]*_)?(.+)", "gitops", "Argo CD Application {}", _IN_GIT),
    _Mark("helm.toolkit.fluxcd.io/name", "(.+)", "gitops", "Flux HelmRelease {}", _IN_VALUES),
    _Mark("kustomize.toolkit.fluxcd.io/name", "(.+)", "gitops", "Flux Kustomization {}", _IN_GIT),
    _Mark(
        "objectset.rio.cattle.io/owner-gvk",
        r"k3s\.cattle\.io/v1, Kind=Addon()",
        "add-on",
        "the k3s add-on controller",
        "change its file in /var/lib/rancher/k3s/server/manifests, or --disable a packaged add-on and install your own",
    ),
    _Mark("addonmanager.kubernetes.io/mode", "Reconcile()", "add-on", "the cluster's add-on manager", _IN_CLOUD),
    _Mark("kubernetes.azure.com/managedby", "aks()", "add-on", "AKS", _IN_CLOUD),
    _Mark("eks.amazonaws.com/component", "(.+)", "add-on", "EKS add-on {}", _IN_CLOUD),
    _Mark(MANAGED_BY_LABEL, "(?i:eks)()", "add-on", "an EKS add-on", _IN_CLOUD),
    _Mark(
        RELEASE_NAME_ANNOTATION,
        "(.+)",
        "helm",
        "Helm release {}",
        "change the release's values before its next upgrade",
    ),
    _Mark(
        MANAGED_BY_LABEL, "(?i)(terraform|opentofu|pulumi|ansible|tanka)", "tool", "{}", "change it in its source too"
    ),
)
MANAGER_METADATA_KEYS = (_FLUX_RECONCILE, *(mark.key for mark in _MARKS))
# These write an object once, and leave it.
_INSTALLERS = re.compile(r"(?i)(helm|tiller|kustomize|kubectl|skaffold|tilt|manual).*")


def find_manager(cluster: Cluster, subject: ApiObject) -> ObjectManager | None:
    owner = subject.controller
    # What a built-in controller makes only inherits its marks.
    if subject.kind == "Node" or (owner and kind_of_owner(owner)):
        return None
    if owner:
        return ObjectManager("operator", f"the operator of {owner.kind} {owner.name}", f"change that {owner.kind}")
    marks = subject.metadata.labels | subject.metadata.annotations
    if not marks.get(_ARGO_TRACKING, "").endswith(f"/{subject.name}"):
        marks.pop(_ARGO_TRACKING, None)  # Argo CD, too, ignores one that was copied from another object
    if marks.get(_FLUX_RECONCILE) == "disabled":
        marks.pop("kustomize.toolkit.fluxcd.io/name", None)
    for mark in _MARKS:
        if mark.key in marks and (found := re.fullmatch(mark.pattern, marks[mark.key])):
            if mark.family == "helm" and found[1] in cluster.cached(_k3s_charts):
                return ObjectManager("gitops", f"k3s HelmChart {found[1]}", _IN_VALUES, found[1])
            return ObjectManager(mark.family, mark.title.format(found[1]), mark.remedy, found[1])
    # A StatefulSet copies its labels to its claims.
    maker = "" if subject.kind == "PersistentVolumeClaim" else marks.get(MANAGED_BY_LABEL, "")
    return ObjectManager("operator", maker, _IN_OPERATOR) if maker and not _INSTALLERS.fullmatch(maker) else None


def _k3s_charts(cluster: Cluster) -> set[str | None]:
    """k3s leaves no mark on what it installs with Helm, but does on the Job that runs Helm."""
    return {one.metadata.labels.get(_K3S_CHART) for one in (*cluster.all(Job), *cluster.pods)}
