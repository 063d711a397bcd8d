"""Admission policies that make one patch to certain new pods."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from unpend.cluster.cluster import NAMESPACE_NAME_LABEL
from unpend.model.fixes import Change, Reference
from unpend.model.patches import FieldPath, PatchOperation


class PodMutation(NamedTuple):
    """A pod is patched only if it is in the namespace, has the labels, and meets every condition."""

    name: str
    namespace: str
    labels: dict[str, str]
    # The value at each path; None if there must be none.
    conditions: dict[FieldPath, object]
    patch: Sequence[PatchOperation]


def build_mutating_admission_policy(mutation: PodMutation, api_version: str) -> list[Change]:
    """A MutatingAdmissionPolicy and its binding."""
    name = f"{mutation.name}.{mutation.namespace}"
    creation = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    condition = " && ".join(_cel_condition(path, value) for path, value in mutation.conditions.items())
    operations = ", ".join(
        "JSONPatch{" + ", ".join(f"{field}: {_cel(value)}" for field, value in operation.items()) + "}"
        for operation in mutation.patch
    )
    policy = {
        # The limits are in the policy, so that no other binding can widen them.
        "matchConstraints": {
            "resourceRules": [creation],
            "namespaceSelector": {"matchLabels": {NAMESPACE_NAME_LABEL: mutation.namespace}},
            "objectSelector": {"matchLabels": mutation.labels},
        },
        "matchConditions": [{"name": "same-owner-and-settings", "expression": condition}] if condition else [],
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": f"[{operations}]"}}],
    }
    return [
        _creation(Reference(api_version, "MutatingAdmissionPolicy", None, name), policy),
        _creation(Reference(api_version, "MutatingAdmissionPolicyBinding", None, name), {"policyName": name}),
    ]


def build_kyverno_policy(mutation: PodMutation) -> list[Change]:
    selector = {"selector": {"matchLabels": mutation.labels}} if mutation.labels else {}
    conditions = [
        {"key": "{{ " + _jmespath_condition(path, value) + " }}", "operator": "Equals", "value": True}
        for path, value in mutation.conditions.items()
    ]
    rule = {
        "name": "unpend",
        "match": {"any": [{"resources": {"kinds": ["Pod"], "operations": ["CREATE"], **selector}}]},
        **({"preconditions": {"all": conditions}} if conditions else {}),
        "mutate": {"patchesJson6902": json.dumps(mutation.patch).replace("{{", r"\{{")},
    }
    return [
        _creation(
            Reference("kyverno.io/v1", "Policy", mutation.namespace, mutation.name),
            {"background": False, "failurePolicy": "Ignore", "rules": [rule]},
            annotations={"pod-policies.kyverno.io/autogen-controllers": "none"},
        )
    ]


def _creation(target: Reference, spec: dict[str, Any], **more: object) -> Change:
    metadata = {"name": target.name, **({"namespace": target.namespace} if target.namespace else {}), **more}
    manifest = {"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata, "spec": spec}
    return Change("create", target, manifest=manifest)


def _cel(value: object) -> str:
    """The API server refuses a literal whose members differ in type, unless each is `dyn`."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_cel(key)}: dyn({_cel(inner)})" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(f"dyn({_cel(inner)})" for inner in value) + "]"
    return json.dumps(value, ensure_ascii=False)


def _cel_condition(path: FieldPath, value: object) -> str:
    found = "dyn(object)" + "".join(f"[?{_cel(step)}]" for step in path)
    return f"!{found}.hasValue()" if value is None else f"{found}.orValue(dyn(null)) == {_cel(value)}"


def _jmespath_condition(path: FieldPath, value: object) -> str:
    found = "".join(f"[{step}]" if isinstance(step, int) else f".{json.dumps(step)}" for step in path)
    literal = json.dumps(value).replace("`", r"\`")
    return f"request.object{found} == `{literal}`"
