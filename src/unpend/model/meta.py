"""What all objects share."""

from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec

Time = Annotated[datetime, msgspec.Meta(tz=True)]


class ApiStruct(msgspec.Struct, frozen=True, gc=False, rename="camel", omit_defaults=True):
    """A piece of an object, compared by value."""


class OwnerReference(ApiStruct, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class ObjectMeta(ApiStruct, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None


class Condition(ApiStruct, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None
    last_heartbeat_time: Time | None = None


class ApiObject(msgspec.Struct, eq=False, gc=False, rename="camel", omit_defaults=True, tag_field="kind"):
    """A whole API object, compared by identity. A subclass is named exactly as its kind."""

    metadata: ObjectMeta
    # Empty for the items of a typed list.
    api_version: str = ""

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def pod_labels(self) -> dict[str, str]:
        """What `-l` is matched against."""
        return self.metadata.labels

    @property
    def references_as_owner(self) -> tuple[OwnerReference, ...]:
        return (OwnerReference(self.kind, self.name, self.metadata.uid, controller=True),)

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.metadata.owner_references:
            if owner.controller:
                return owner
        return None


ObjectT = TypeVar("ObjectT", bound=ApiObject)


class Namespace(ApiObject):
    pass


class ConfigMap(ApiObject):
    # Loosely typed: most are none of unpend's business, and must not stop it.
    data: dict[str, Any] = {}


def find_condition(conditions: tuple[Condition, ...], kind: str, status: str | None = None) -> Condition | None:
    return next((c for c in conditions if c.type == kind and status in (None, c.status)), None)
