"""Whether Pod Security would refuse a workload's new pods, where the namespace's label and the template do not tell.

The server's default level and its exemptions cannot be read, and webhooks change a pod before it is judged. What the
server did with earlier pods stands in for those:

- A recorded refusal names the level of a namespace that has no label, or that was not read.
- It also names what is wrong with a sidecar that no pod shows.
- A pod of the workload shows the sidecars and volumes that are injected, and the fields that are filled in.
- Another workload's pod shows only that fields may be filled in, since a webhook may select its pods.
- A pod that violates the level proves nothing by itself, as it may be older than the label. It does if it is newer
  than a refusal.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from unpend.catalog.admission.plugins import (
    ENFORCE_LABEL,
    OPENSHIFT_NODE_LABEL,
    OPENSHIFT_UID_RANGE_ANNOTATION,
    POD_SECURITY_REFUSAL,
)
from unpend.catalog.admission.pod_security import RULES
from unpend.cluster.cluster import Cluster
from unpend.model.documents import normalize_document, to_document
from unpend.model.objects.pods import CONTAINER_LISTS, Pod
from unpend.model.objects.workloads import REVISION_HASH_LABEL, DaemonSet, PodController, StatefulSet
from unpend.model.patches import apply_patch, list_items, make_append_operation, value_at
from unpend.model.templates import (
    find_container_paths,
    read_template,
)
from unpend.simulation.admission.errors import PodSecurityError, RecordedRefusal, list_refusals
from unpend.simulation.admission.plugin_evidence import find_newest
from unpend.simulation.admission.pod_security import (
    Policy,
    Violation,
    describe_violations,
    find_violations,
    list_omitted_checks,
)

_Template = dict[str, Any]
# A template is slow to decode.
_MAX_OTHER_WORKLOADS = 20


class PodSecurityEvidence:
    """What is known about one workload, from the cluster as it was read."""

    def __init__(
        self, cluster: Cluster, controller: PodController | Pod, template: _Template, observed: Pod | None
    ) -> None:
        """`controller` is what creates the pods, such as a Deployment's newest ReplicaSet."""
        self._cluster = cluster
        self._controller = controller
        self._template = template
        self._observed = observed
        self._refusals = list_refusals(cluster, controller.namespace, POD_SECURITY_REFUSAL)
        self._admitted: _Template = {}
        self._written: _Template = {}
        if observed and (written := _find_template_of(cluster, observed)):
            self._admitted, self._written = to_document(observed), written

    def check(self, cluster: Cluster, template: _Template) -> None:
        """Raises PodSecurityError if a pod of the template would be refused. `cluster` may have another label."""
        policy = self._find_policy(cluster)
        if policy is None or policy.level == "privileged":
            return
        own_containers = find_container_paths(template)
        found = find_violations(policy, self._with_injections(normalize_document(template)))
        filled_in = self._find_filled_in_checks(policy) if found else ()
        violations = []
        for violation in found:
            if violation.is_omission and violation.check in filled_in:
                continue
            is_injected = violation.container not in own_containers and violation.path[1] in CONTAINER_LISTS
            violations.append(violation._replace(cure=None) if is_injected else violation)
        violations += self._list_unseen_violations(policy, template)
        if not violations:
            return
        objections = describe_violations(violations)
        pod = self._observed
        if pod and (self._refusals or pod.spec.node_name) and find_violations(policy, to_document(pod)):
            if self._is_exempt(policy, pod, template):
                return
            if not self._refusals:
                objections += "; its running pods are older than that label, or else exempt"
        raise PodSecurityError(policy.level, objections, violations, is_of_present_template=template == self._template)

    def _find_policy(self, cluster: Cluster) -> Policy | None:
        labels = cluster.namespace_labels(self._controller.namespace)
        if ENFORCE_LABEL in labels:
            return Policy.from_labels(labels, cluster.kube_version)
        if not self._refusals:
            return None
        refusal = self._refusals[0]
        policy = self._read_policy(refusal)
        # A label that has been taken away leaves its refusals behind for an hour.
        later_pods = refusal.list_later_pods(self._cluster)
        return None if later_pods and find_violations(policy, to_document(later_pods[0])) else policy

    def _read_policy(self, refusal: RecordedRefusal) -> Policy:
        level, _, version = refusal.text.partition(POD_SECURITY_REFUSAL)[2].partition('"')[0].partition(":")
        return Policy.parse(level, version, self._cluster.kube_version)

    def _is_exempt(self, policy: Policy, pod: Pod, template: _Template) -> bool:
        """Whether the violating pod got in while the level was in force. Its runtime class may be what is exempt."""
        if pod.spec.runtime_class_name != (value_at(template, ("spec", "runtimeClassName")) or ""):
            return False
        return any(refusal.precedes(pod) and self._read_policy(refusal) == policy for refusal in self._refusals)

    def _with_injections(self, template: _Template) -> _Template:
        """Appends the containers and volumes that the observed pod got on its way in."""
        for field in (*CONTAINER_LISTS, "volumes"):
            path = ("spec", field)
            written = list_items(self._written, path) + list_items(template, path)
            names = [value_at(item, ("name",)) for item in written]
            for item in list_items(self._admitted, path):
                if item.get("name") not in names:
                    template = apply_patch(template, [make_append_operation(template, path, item)])
        return template

    def _find_filled_in_checks(self, policy: Policy) -> set[str]:
        """The checks whose fields something sets before Pod Security sees the pod, if the template leaves them out."""
        if _is_on_openshift(self._cluster, self._controller.namespace) and not self._own_refusal:
            return {rule.check for rule in RULES}
        return _compare_omissions(policy, self._written, self._admitted) if self._admitted else set()

    @cached_property
    def _own_refusal(self) -> RecordedRefusal | None:
        """The controller's newest refusal, unless it has created a pod since."""
        refusal = next((item for item in self._refusals if item.controller == self._controller.ref), None)
        return None if refusal is None or refusal.list_later_pods(self._cluster) else refusal

    def _list_unseen_violations(self, policy: Policy, template: _Template) -> Iterator[Violation]:
        """Those objections of the server that the template does not account for. A webhook brought them about."""
        refusal = self._own_refusal
        if refusal is None:
            return
        from unpend.messages.signatures.pod_security import parse_objections

        refused_by = self._read_policy(refusal)
        seen_checks = {violation.check for violation in find_violations(refused_by, self._template)}
        own_containers = find_container_paths(self._template)
        for objection in parse_objections(refusal.text.partition(POD_SECURITY_REFUSAL)[2].partition(": ")[2]):
            injected = [name for name in objection.containers if name not in own_containers]
            if objection.check in seen_checks and not injected:
                continue
            if objection.is_omission and policy.level != "restricted":
                continue
            names = injected or objection.containers or [""]
            yield from _restate(objection.check, names, template, is_omission=objection.is_omission)


def find_filled_in_pod(cluster: Cluster, namespace: str, error: PodSecurityError) -> Pod | None:
    """A pod of the namespace in which something has filled in all the fields that the refused template lacks."""
    labels = cluster.namespace_labels(namespace)
    if ENFORCE_LABEL not in labels or not all(violation.is_omission for violation in error.violations):
        return None
    missing = {violation.check for violation in error.violations}
    policy = Policy.from_labels(labels, cluster.kube_version)
    groups = [pods for (place, _, _), pods in cluster.pods_by_controller.items() if place == namespace]
    for pod in map(find_newest, groups[:_MAX_OTHER_WORKLOADS]):
        written = _find_template_of(cluster, pod)
        if written and missing <= _compare_omissions(policy, written, to_document(pod)):
            return pod
    return None


def _compare_omissions(policy: Policy, written: _Template, admitted: _Template) -> set[str]:
    """The checks whose fields the template leaves out, and that its pod has."""
    return list_omitted_checks(policy, written) - list_omitted_checks(policy, admitted)


def _is_on_openshift(cluster: Cluster, name: str) -> bool:
    """An older snapshot lacks the annotation, and has the label."""
    if OPENSHIFT_UID_RANGE_ANNOTATION in cluster.namespace_annotations(name):
        return True
    return bool(cluster.nodes.by_label(OPENSHIFT_NODE_LABEL).domains)


def _restate(check: str, containers: Sequence[str], template: _Template, *, is_omission: bool) -> Iterator[Violation]:
    """Of an injected container's fields, the template can set only those that the container takes from the pod."""
    cure = next((rule for rule in RULES if rule.check == check and rule.demands and rule.pod_field), None)
    if cure is None or not is_omission:
        yield from (Violation(check, name, "added by a webhook") for name in containers)
    elif value_at(template, path := tuple(cure.pod_field.split())) is None:
        yield from (Violation(check, name, path=path, cure=cure, is_omission=True) for name in containers)


def _find_template_of(cluster: Cluster, pod: Pod) -> _Template | None:
    """The template from which the pod was made. None if its controller may have another one by now."""
    owner = cluster.find_owner(pod.controller, pod.namespace) if pod.controller else None
    if not isinstance(owner, PodController):
        return None
    labels = pod.metadata.labels
    if isinstance(owner, StatefulSet) and labels.get(REVISION_HASH_LABEL) != owner.status.update_revision:
        return None
    if isinstance(owner, DaemonSet) and labels.get("pod-template-generation") != str(owner.metadata.generation):
        return None
    return read_template(owner)
