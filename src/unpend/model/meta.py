"""What all objects share."""

from datetime import datetime
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec

MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
RELEASE_NAME_ANNOTATION = "meta.helm.sh/release-name"
RELEASE_NAMESPACE_ANNOTATION = "meta.helm.sh/release-namespace"
# Most charts put the release's name in this label. Argo CD installs a chart without Helm's annotations.
INSTANCE_LABEL = "app.kubernetes.io/instance"

Time = Annotated[datetime, msgspec.Meta(tz=True)]


class ApiStruct(msgspec.Struct, frozen=True, gc=False, rename="camel", omit_defaults=True):
    """A piece of an API object, compared by value. It has only the fields that unpend uses."""


def parse_api_group(api_version: str) -> str:
    """Gives "apps" for apps/v1, and "" for the core group's v1."""
    return api_version.rpartition("/")[0]


class OwnerReference(ApiStruct, frozen=True):
    """Names an object's owner. Kinds of different API groups may share a name, as Volcano's Job and batch's do."""

    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False
    api_version: str = ""

    @property
    def group(self) -> str | None:
        """The owner's API group, which is "" for the core group. None if the reference does not tell."""
        if not self.api_version:
            return None
        group = parse_api_group(self.api_version)
        # References that were written before Kubernetes 1.16 name the group that the workloads had then.
        return "apps" if group == "extensions" else group

    def is_same_as(self, other: "OwnerReference") -> bool:
        """Compares the kind and the name, and also the group and the uid where both have one."""
        if self.kind != other.kind or self.name != other.name:
            return False
        if self.uid and other.uid:
            return self.uid == other.uid
        return None in (self.group, other.group) or self.group == other.group


class ObjectRef(NamedTuple):
    """Names an object of any kind, which need not have been read. The namespace is empty if the kind has none."""

    kind: str
    namespace: str
    name: str

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class ObjectMeta(ApiStruct, frozen=True):
    """An object's `metadata`."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: Time | None = None
    # The end of the grace period, and not its start.
    deletion_timestamp: Time | None = None
    finalizers: tuple[str, ...] = ()
    generation: int = 0


class WorkloadMeta(ObjectMeta, frozen=True):
    """The `metadata` of a workload. Pods are too many to keep their `managedFields`, which only a fix decodes."""

    managed_fields: msgspec.Raw = msgspec.Raw(b"null")


class Condition(ApiStruct, frozen=True):
    """One entry of `status.conditions`, of any kind of object."""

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
    def ref(self) -> ObjectRef:
        return ObjectRef(self.kind, self.namespace, self.name)

    @property
    def pod_labels(self) -> dict[str, str]:
        """What `-l` is matched against."""
        return self.metadata.labels

    @property
    def as_owner(self) -> OwnerReference:
        return OwnerReference(self.kind, self.name, self.metadata.uid, controller=True, api_version=self.api_version)

    @property
    def references_as_owner(self) -> tuple[OwnerReference, ...]:
        """The `ownerReferences` of an object that this one controls."""
        return (self.as_owner,)

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.metadata.owner_references:
            if owner.controller:
                return owner
        return None


ObjectT = TypeVar("ObjectT", bound=ApiObject)


class Namespace(ApiObject):
    """Read for its labels and annotations, by which pod affinity selects and admission plugins act."""


class ConfigMap(ApiObject):
    """Read only where it holds an operator's settings or an autoscaler's status."""

    # Loosely typed: most are none of unpend's business, and must not stop it.
    data: dict[str, Any] = {}


def get_creation_time(api_object: ApiObject) -> float:
    """A key to sort by. An object that does not tell counts as the oldest."""
    created = api_object.metadata.creation_timestamp
    return created.timestamp() if created else 0


def find_condition(conditions: tuple[Condition, ...], type_name: str, status: str | None = None) -> Condition | None:
    """The condition of that type, provided that it has that status if one is given."""
    for condition in conditions:
        if condition.type == type_name and status in (None, condition.status):
            return condition
    return None
