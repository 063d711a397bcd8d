"""Writes a `PodMutation` as a MutatingAdmissionPolicy, or as a Kyverno policy."""

import json
from typing import Any

from unpend.cluster.cluster import NAMESPACE_NAME_LABEL
from unpend.fixes.pod_mutation import PodMutation
from unpend.model.fixes import Change, Reference
from unpend.model.patches import FieldPath, PatchOperation

# The first that serves NamespacedMutatingPolicy in v1. The older kind, Policy, is deprecated.
FIRST_KYVERNO_RELEASE = "1.17"


def build_mutating_admission_policy(mutation: PodMutation, api_version: str) -> list[Change]:
    """The changes that create a MutatingAdmissionPolicy and its binding."""
    name = f"{mutation.name}.{mutation.namespace}"
    spec = _build_policy_spec(mutation)
    # The limit is in the policy, so that no other binding can widen it.
    spec["matchConstraints"]["namespaceSelector"] = {"matchLabels": {NAMESPACE_NAME_LABEL: mutation.namespace}}
    return [
        _build_creation(Reference(api_version, "MutatingAdmissionPolicy", None, name), spec),
        _build_creation(Reference(api_version, "MutatingAdmissionPolicyBinding", None, name), {"policyName": name}),
    ]


def build_kyverno_policy(mutation: PodMutation) -> list[Change]:
    """The change that creates a NamespacedMutatingPolicy in the pods' namespace."""
    policy = Reference("policies.kyverno.io/v1", "NamespacedMutatingPolicy", mutation.namespace, mutation.name)
    # Kyverno would otherwise apply it to workloads too, where the patch's paths lead nowhere.
    spec: dict[str, Any] = _build_policy_spec(mutation) | {"autogen": {"podControllers": {"controllers": []}}}
    return [_build_creation(policy, spec)]


def _build_policy_spec(mutation: PodMutation) -> dict[str, Any]:
    """Both kinds of policy take these fields."""
    pod_creation = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    condition = " && ".join(_format_cel_condition(path, value) for path, value in mutation.conditions.items())
    operations = ", ".join(map(_format_cel_operation, mutation.patch))
    return {
        "matchConstraints": {"resourceRules": [pod_creation], "objectSelector": {"matchLabels": mutation.labels}},
        "matchConditions": [{"name": "same-owner-and-settings", "expression": condition}] if condition else [],
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": f"[{operations}]"}}],
    }


def _build_creation(target: Reference, spec: dict[str, Any]) -> Change:
    metadata = {"name": target.name, **({"namespace": target.namespace} if target.namespace else {})}
    manifest = {"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata, "spec": spec}
    return Change("create", target, manifest=manifest)


def _format_cel_operation(operation: PatchOperation) -> str:
    return "JSONPatch{" + ", ".join(f"{field}: {_to_cel(value)}" for field, value in operation.items()) + "}"


def _to_cel(value: object) -> str:
    """Writes a CEL literal. The API server refuses one whose members differ in type, unless each is `dyn`."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_to_cel(key)}: dyn({_to_cel(member)})" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(f"dyn({_to_cel(item)})" for item in value) + "]"
    return json.dumps(value, ensure_ascii=False)


def _format_cel_condition(path: FieldPath, value: object) -> str:
    field = "dyn(object)" + "".join(f"[?{_to_cel(step)}]" for step in path)
    if value is None:
        return f"!{field}.hasValue()"
    return f"{field}.orValue(dyn(null)) == {_to_cel(value)}"
