"""A fix and its parts, as the JSON contract has them.

The classes have comments and no docstrings, because a docstring would become part of the published JSON Schema.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from unpend.model.kinds import ALL_KINDS
from unpend.model.meta import ApiObject, parse_api_group
from unpend.model.patches import PatchOperation

Risk = Literal["low", "medium", "high"]
RISKS: tuple[Risk, ...] = ("low", "medium", "high")


def max_risk(*risks: Risk) -> Risk:
    return max(risks, key=RISKS.index, default="low")


# Names the object that a change is for. It need not exist yet.
class Reference(msgspec.Struct, frozen=True, rename="camel"):
    api_version: str
    kind: str
    namespace: str | None
    name: str

    @property
    def group(self) -> str:
        return parse_api_group(self.api_version)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def reference_to(subject: ApiObject) -> Reference:
    is_custom_resource = subject.kind != type(subject).__name__
    if is_custom_resource:
        return Reference(subject.api_version, subject.kind, subject.namespace or None, subject.name)
    kind = ALL_KINDS[subject.kind]
    return Reference(f"{kind.group}/v1".lstrip("/"), subject.kind, subject.namespace or None, subject.name)


# One action on one object. `assume` is for what the user brings about in another way, such as a new node.
class Change(msgspec.Struct, frozen=True):
    action: Literal["patch", "recreate", "create", "delete", "evict", "restart", "assume"]
    object: Reference
    # For `patch` and `recreate`.
    patch: list[PatchOperation] | None = None
    # For `create`.
    manifest: dict[str, Any] | None = None


# How the user makes the changes.
class Delivery(msgspec.Struct, frozen=True):
    kind: Literal["kubectl", "helm", "terraform", "manifest", "manual"] = "kubectl"
    commands: list[str] = []
    values: dict[str, Any] | None = None
    diff: str | None = None


# Changes that have passed the simulation. The code builds it from a `Proposal`.
class Fix(msgspec.Struct, frozen=True, rename="camel", kw_only=True):
    id: str
    title: str
    risk: Risk
    # What the simulation showed: where the pods go, and how much room is left.
    checked: str
    requires: list[str] = []
    side_effects: list[str] = []
    changes: list[Change]
    delivery: Delivery = msgspec.field(default_factory=Delivery)


def compute_fix_id(changes: Sequence[Change]) -> str:
    return hashlib.sha256(msgspec.json.encode(changes, order="sorted")).hexdigest()[:8]
