"""The pods that a controller would make from its template."""

from typing import Any

import msgspec
from msgspec.structs import replace

from unpend.catalog.admission.plugins import OPENSHIFT_UID_RANGE_ANNOTATION
from unpend.cluster.cluster import Cluster
from unpend.model.documents import from_document
from unpend.model.meta import ObjectMeta
from unpend.model.objects.pods import Affinity, Container, Pod, PodAffinity, ResourceRequirements
from unpend.model.objects.workloads import REVISION_HASH_LABEL, PodController
from unpend.model.templates import (
    PodTemplate,
)
from unpend.simulation import binding
from unpend.simulation.admission import limit_ranges
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.admission.pods import admit_pod, find_namespace_selector

_REVISION_LABELS = ("pod-template-hash", REVISION_HASH_LABEL)


def build_pod_from_template(
    cluster: Cluster, template: dict[str, Any], namespace: str, revision: str, like: Pod | None = None
) -> Pod:
    """Returns the pod as the API server would store it, or raises AdmissionError.

    `revision` stands for the hash that tells this template's pods from the others. For `like`, see `admit_pod`.
    """
    try:
        written = from_document(template, PodTemplate)
    except msgspec.ValidationError as error:
        raise AdmissionError(f"its pod template is not valid: {error}") from None
    if not written.spec.containers:
        raise AdmissionError("its pod template is not known")
    labels = written.metadata.labels | dict.fromkeys(_REVISION_LABELS, revision)
    return admit_pod(cluster, Pod(ObjectMeta("new", namespace, labels=labels), spec=written.spec), like=like)


def build_readmitted_pod(cluster: Cluster, pod: Pod) -> Pod:
    """Another pod like a live one, with the defaults of any LimitRange that is younger than it."""
    owner = cluster.find_owner(pod.controller, pod.namespace) if pod.controller else None
    replacement = binding.build_replacement_pod(pod)
    # Searching the template spares decoding it, for each of thousands of evicted pods.
    names_node = isinstance(owner, PodController) and b'"nodeName"' in bytes(owner.spec.template)
    spec = pod.spec if names_node else replacement.spec
    return replace(replacement, spec=limit_ranges.with_limit_range_defaults(cluster, pod.namespace, spec))


def as_seen_by_daemon_set(cluster: Cluster, pod: Pod, template: dict[str, Any]) -> Pod:
    """Takes out the tolerations and the selector that admission added, as the controller picks nodes without them.

    Only OpenShift's controller minds the namespace's selector.
    """
    written = from_document(template, PodTemplate).spec
    selector = written.node_selector
    if OPENSHIFT_UID_RANGE_ANNOTATION in cluster.namespace_annotations(pod.namespace):
        selector = selector | find_namespace_selector(cluster, pod.namespace)
    return replace(pod, spec=replace(pod.spec, node_selector=selector, tolerations=written.tolerations))


def with_observed_mutations(new: Pod, old: Pod, observed: Pod) -> Pod:
    """Adds to `new` what webhooks and controllers added to `old`, the present template's pod, to give `observed`."""
    new_spec, old_spec, observed_spec = new.spec, old.spec, observed.spec
    volume_names = {volume.name for volume in new_spec.volumes + old_spec.volumes}
    added_volumes = tuple(volume for volume in observed_spec.volumes if volume.name not in volume_names)
    added_tolerations = tuple(added for added in observed_spec.tolerations if added not in old_spec.tolerations)
    added_selector = dict(observed_spec.node_selector.items() - old_spec.node_selector.items())
    added_spreads = observed_spec.topology_spread_constraints[len(old_spec.topology_spread_constraints) :]
    spec = replace(
        new_spec,
        containers=_with_container_mutations(new_spec.containers, old_spec.containers, observed_spec.containers),
        init_containers=_with_container_mutations(
            new_spec.init_containers, old_spec.init_containers, observed_spec.init_containers
        ),
        tolerations=new_spec.tolerations + added_tolerations,
        node_selector=new_spec.node_selector | added_selector,
        affinity=_with_affinity_mutations(new_spec.affinity, old_spec.affinity, observed_spec.affinity),
        topology_spread_constraints=new_spec.topology_spread_constraints + added_spreads,
        volumes=new_spec.volumes + added_volumes,
        scheduler_name=observed_spec.scheduler_name,
        overhead=new_spec.overhead or observed_spec.overhead,
    )
    metadata = replace(observed.metadata, labels=observed.metadata.labels | new.metadata.labels)
    return Pod(metadata, spec=spec, status=new.status)


def _with_affinity_mutations(new: Affinity, old: Affinity, observed: Affinity) -> Affinity:
    def with_added_terms(new_rules: PodAffinity, old_rules: PodAffinity, observed_rules: PodAffinity) -> PodAffinity:
        return replace(new_rules, required=new_rules.required + observed_rules.required[len(old_rules.required) :])

    was_overwritten = observed.node_affinity.required != old.node_affinity.required
    return replace(
        new,
        node_affinity=observed.node_affinity if was_overwritten else new.node_affinity,
        pod_affinity=with_added_terms(new.pod_affinity, old.pod_affinity, observed.pod_affinity),
        pod_anti_affinity=with_added_terms(new.pod_anti_affinity, old.pod_anti_affinity, observed.pod_anti_affinity),
    )


def _with_container_mutations(
    new: tuple[Container, ...], old: tuple[Container, ...], observed: tuple[Container, ...]
) -> tuple[Container, ...]:
    """Adds the injected sidecars, and the requests that were filled in or raised."""
    old_requests = {container.name: container.resources.requests for container in old}
    observed_requests = {container.name: container.resources.requests for container in observed}

    def with_observed_requests(container: Container) -> Container:
        requests = dict(container.resources.requests)
        for resource, amount in observed_requests.get(container.name, {}).items():
            written = old_requests.get(container.name, {}).get(resource)
            # A request that something overrode will be overridden again. One that it only filled in will not.
            if (written is None and resource not in requests) or (written is not None and amount > written):
                requests[resource] = max(amount, requests.get(resource, amount))
        return replace(container, resources=ResourceRequirements(requests, container.resources.limits))

    written_names = {container.name for container in new + old}
    sidecars = [container for container in observed if container.name not in written_names]
    return (*sidecars, *map(with_observed_requests, new))
