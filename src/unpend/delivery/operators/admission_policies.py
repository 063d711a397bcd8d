"""Writes a `PodMutation` as a MutatingAdmissionPolicy, or as a Kyverno policy."""

import json
from typing import Any

from unpend.cluster.cluster import NAMESPACE_NAME_LABEL
from unpend.fixes.pod_mutation import PodMutation
from unpend.model.fixes import Change, Reference
from unpend.model.patches import FieldPath, PatchOperation


def build_mutating_admission_policy(mutation: PodMutation, api_version: str) -> list[Change]:
    """The changes that create a MutatingAdmissionPolicy and its binding."""
    name = f"{mutation.name}.{mutation.namespace}"
    pod_creation = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    condition = " && ".join(_format_cel_condition(path, value) for path, value in mutation.conditions.items())
    operations = ", ".join(map(_format_cel_operation, mutation.patch))
    spec = {
        # The limits are in the policy, so that no other binding can widen them.
        "matchConstraints": {
            "resourceRules": [pod_creation],
            "namespaceSelector": {"matchLabels": {NAMESPACE_NAME_LABEL: mutation.namespace}},
            "objectSelector": {"matchLabels": mutation.labels},
        },
        "matchConditions": [{"name": "same-owner-and-settings", "expression": condition}] if condition else [],
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": f"[{operations}]"}}],
    }
    return [
        _build_creation(Reference(api_version, "MutatingAdmissionPolicy", None, name), spec),
        _build_creation(Reference(api_version, "MutatingAdmissionPolicyBinding", None, name), {"policyName": name}),
    ]


def build_kyverno_policy(mutation: PodMutation) -> list[Change]:
    """The change that creates a Kyverno Policy in the pods' namespace."""
    resources: dict[str, Any] = {"kinds": ["Pod"], "operations": ["CREATE"]}
    if mutation.labels:
        resources["selector"] = {"matchLabels": mutation.labels}
    rule: dict[str, Any] = {"name": "unpend", "match": {"any": [{"resources": resources}]}}
    if mutation.conditions:
        conditions = [
            {"key": "{{ " + _format_jmespath_condition(path, value) + " }}", "operator": "Equals", "value": True}
            for path, value in mutation.conditions.items()
        ]
        rule["preconditions"] = {"all": conditions}
    # Kyverno would take {{ for the start of a variable.
    rule["mutate"] = {"patchesJson6902": json.dumps(mutation.patch).replace("{{", r"\{{")}
    policy = Reference("kyverno.io/v1", "Policy", mutation.namespace, mutation.name)
    spec = {"background": False, "failurePolicy": "Ignore", "rules": [rule]}
    return [_build_creation(policy, spec, annotations={"pod-policies.kyverno.io/autogen-controllers": "none"})]


def _build_creation(target: Reference, spec: dict[str, Any], annotations: dict[str, str] | None = None) -> Change:
    metadata: dict[str, Any] = {"name": target.name}
    if target.namespace:
        metadata["namespace"] = target.namespace
    if annotations:
        metadata["annotations"] = annotations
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


def _format_jmespath_condition(path: FieldPath, value: object) -> str:
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{json.dumps(step)}" for step in path)
    literal = json.dumps(value).replace("`", r"\`")
    return f"request.object{field} == `{literal}`"
