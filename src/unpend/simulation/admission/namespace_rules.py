"""The annotations by which a namespace places its pods: a node selector, default tolerations and allowed tolerations.

They work only through the admission plugins PodNodeSelector and PodTolerationRestriction, which are off by default,
or on OpenShift. The API does not say which plugins are on, so the pods have to show it. Where none does, an annotation
is taken to work, since somebody has written it. Running pods that lack a selector leave a doubt, as they may be older
than the annotation: a forecast then goes without the selector, and a fix must work with it.
"""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from unpend.catalog.admission.plugins import (
    ALLOWED_TOLERATIONS_ANNOTATION,
    DEFAULT_TOLERATIONS_ANNOTATION,
    NODE_SELECTOR_ANNOTATIONS,
)
from unpend.cluster.cluster import Cluster
from unpend.model.meta import Namespace
from unpend.model.objects.nodes import Toleration
from unpend.model.objects.pods import Pod, PodSpec
from unpend.simulation.admission import plugin_evidence
from unpend.simulation.admission.errors import AdmissionError, NamespaceSelectorError, list_refusals
from unpend.text.english import format_quote

# PodTolerationRestriction gives this to every pod that asks for CPU or memory, and so betrays itself.
_MEMORY_PRESSURE = Toleration("node.kubernetes.io/memory-pressure", "Exists", effect="NoSchedule")
_SELECTOR_REFUSAL = "node label selector"
_TOLERATION_REFUSAL = "namespace whitelist"


def parse_node_selector(text: str) -> dict[str, str]:
    """Reads `team=a,tier=web`."""
    entries = (entry.partition("=") for entry in text.split(","))
    return {key.strip(): value.strip() for key, equals, value in entries if equals}


def find_node_selector(cluster: Cluster, namespace: str, *, in_doubt: bool = False) -> dict[str, tuple[str, str]]:
    """What the namespace adds to the nodeSelector of new pods: by label, the value and the annotation that sets it.

    With `in_doubt`, it gives what may be added or not, as far as the pods show.
    """
    annotations = cluster.namespace_annotations(namespace)
    wanted_verdict = None if in_doubt else True
    return {
        key: (value, annotation)
        for annotation in NODE_SELECTOR_ANNOTATIONS
        if annotation in annotations and cluster.cached_as_read(_is_selector_enforced, annotation) is wanted_verdict
        for key, value in parse_node_selector(annotations[annotation]).items()
    }


def with_node_selector(cluster: Cluster, namespace: str, spec: PodSpec, *, in_doubt: bool = False) -> PodSpec:
    """Raises NamespaceSelectorError if the pod wants another value for one of the labels."""
    selector = find_node_selector(cluster, namespace, in_doubt=in_doubt)
    for key, (value, annotation) in selector.items():
        if spec.node_selector.get(key, value) != value:
            own, imposed = format_quote(f"{key}={spec.node_selector[key]}"), format_quote(f"{key}={value}")
            text = (
                f"its nodeSelector {own} conflicts with {imposed}, which the namespace's annotation {annotation} sets"
            )
            raise NamespaceSelectorError(text, key, spec.node_selector[key])
    return replace(spec, node_selector=spec.node_selector | {key: value for key, (value, _) in selector.items()})


def with_tolerations(cluster: Cluster, namespace: str, spec: PodSpec) -> PodSpec:
    """Adds the namespace's default tolerations. Raises AdmissionError if the pod then has one that is not allowed."""
    annotations = cluster.namespace_annotations(namespace)
    defaults = _parse_tolerations(annotations.get(DEFAULT_TOLERATIONS_ANNOTATION, ""))
    allowed = _parse_tolerations(annotations.get(ALLOWED_TOLERATIONS_ANNOTATION, ""))
    if not (defaults or allowed) or not cluster.cached_as_read(_are_tolerations_restricted):
        return spec
    added = (*defaults, _MEMORY_PRESSURE) if _asks_for_resources(spec) else defaults
    tolerations = tuple(dict.fromkeys(spec.tolerations + added))
    for toleration in tolerations:
        if allowed and not any(_covers(entry, toleration) for entry in allowed):
            tolerated = format_quote(toleration.key or "every taint")
            raise AdmissionError(
                f"its toleration of {tolerated} is not in the namespace's annotation {ALLOWED_TOLERATIONS_ANNOTATION}"
            )
    return replace(spec, tolerations=tolerations)


def _parse_tolerations(text: str) -> tuple[Toleration, ...]:
    try:
        return msgspec.json.decode(text, type=tuple[Toleration, ...])
    except msgspec.DecodeError:
        return ()


def _covers(entry: Toleration, toleration: Toleration) -> bool:
    """Whether `entry` tolerates all that `toleration` does, and for as long."""
    if entry == toleration:
        return True
    if entry.effect not in ("", toleration.effect):
        return False
    seconds, longest = toleration.toleration_seconds, entry.toleration_seconds
    if entry.effect == "NoExecute" and longest is not None and (seconds is None or seconds > longest):
        return False
    if entry.operator == "Exists":
        return entry.key in ("", toleration.key)
    return (toleration.key, toleration.operator, toleration.value) == (entry.key, "Equal", entry.value)


def _asks_for_resources(spec: PodSpec) -> bool:
    containers = spec.containers + spec.init_containers
    return any(container.resources.requests.get(name) for container in containers for name in ("cpu", "memory"))


def _is_selector_enforced(cluster: Cluster, annotation: str) -> bool | None:
    """Goes by each namespace's newest pod. None if only pods that may be older than the annotation lack it."""
    selectors = {
        namespace.name: selector
        for namespace in cluster.inventory.all(Namespace)
        if (selector := parse_node_selector(namespace.metadata.annotations.get(annotation, "")))
    }
    if _has_refused(cluster, selectors, _SELECTOR_REFUSAL):
        return True
    pods_by_namespace: dict[str, list[Pod]] = {}
    for pod in cluster.pods:
        if pod.metadata.namespace in selectors:
            pods_by_namespace.setdefault(pod.namespace, []).append(pod)
    lacking = []
    for name, pods in pods_by_namespace.items():
        pod = plugin_evidence.find_newest(pods)
        written = plugin_evidence.read_template_spec(cluster, pod)
        added_keys = pod.spec.node_selector.keys() - written.node_selector.keys() if written else set()
        if not added_keys.isdisjoint(selectors[name]):
            return True
        if not selectors[name].items() <= pod.spec.node_selector.items():
            lacking.append(pod)
    if not lacking:
        return True
    return None if all(pod.spec.node_name for pod in lacking) else False


def _are_tolerations_restricted(cluster: Cluster) -> bool:
    if _has_refused(cluster, (namespace.name for namespace in cluster.inventory.all(Namespace)), _TOLERATION_REFUSAL):
        return True
    # A DaemonSet adds the same toleration by itself, and one of every taint leaves no need for it.
    pods = [
        pod
        for pod in cluster.pods
        if _asks_for_resources(pod.spec) and all(toleration.key for toleration in pod.spec.tolerations)
        if not pod.controller or pod.controller.kind not in ("DaemonSet", "Node")
    ]
    return not pods or _MEMORY_PRESSURE in plugin_evidence.find_newest(pods).spec.tolerations


def _has_refused(cluster: Cluster, namespaces: Iterable[str], words: str) -> bool:
    return any(list_refusals(cluster, namespace, words) for namespace in namespaces)
