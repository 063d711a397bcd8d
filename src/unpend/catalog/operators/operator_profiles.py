"""What is known about a product whose operator makes pods. A stored format: see docs/reference/profiles.md."""

import re
from typing import Annotated, Any, Literal

import msgspec

from unpend.model.meta import parse_api_group

ProductVersion = tuple[int, ...]
_VERSION = re.compile(r"v?([0-9]{1,9})\.([0-9]{1,9})(?:\.([0-9]{1,9}))?(?:[-+_].*)?")
_VersionText = Annotated[str, msgspec.Meta(pattern=f"^{_VERSION.pattern}$")]
_Name = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][-a-z0-9.]{0,62}$")]
_POD_FIELDS = r"(requests|limits)\.[-a-z0-9./]+|tolerations|nodeSelector|affinity|priorityClassName"
_Field = Annotated[str, msgspec.Meta(pattern=f"^({_POD_FIELDS}|enabled|slots|filterMode|filterSelectors|skipLabels)$")]
# See `field_patterns`. It is empty where there is no such field.
_Path = Annotated[str, msgspec.Meta(pattern=r'^([\w-]+(\.[\w-]+|\[[\w.-]*\]|\["[^"]+"\])*)?$')]
PROFILE_VERSION = 2


def parse_product_version(text: str) -> ProductVersion | None:
    """Reads a version such as `v1.2` or `1.2.3-rc1`. A pre-release counts as its release."""
    match = _VERSION.fullmatch(text)
    if not match:
        return None
    return tuple(int(part or 0) for part in match.groups())


class _ProfileStruct(msgspec.Struct, frozen=True, eq=False, rename="camel", forbid_unknown_fields=True):
    """A part of a profile. An unknown key is refused, as it is probably a typing mistake."""


class OperatorSetting(_ProfileStruct, frozen=True):
    """One of the product's settings."""

    # What it controls: a field of the pod, or a behaviour of the operator.
    field: _Field
    # Empty for every container, or for the pod as a whole.
    container: str = ""
    # Its Helm value, as a dotted path.
    value: str = ""
    # Where the cluster holds it: under a ConfigMap's key (at a dotted path, if that holds YAML), or in a flag.
    config_map: str = ""
    key: str = ""
    path: str = ""
    flag: str = ""
    default: Any = None
    # The items that the list always has, besides those that are set.
    always: tuple[str, ...] = ()
    # Whether a ConfigMap without the key leaves the field out of the pod.
    unset_if_absent: bool = False
    # Whether the operator must be restarted to take up a change.
    restart: bool = False
    # Shown with each fix that changes it or, for `slots`, when they are all taken.
    note: str = ""

    @property
    def is_pod_field(self) -> bool:
        return bool(re.fullmatch(_POD_FIELDS, self.field))


class OperatorUpgrade(_ProfileStruct, frozen=True):
    """A newer version of the product to move to, and what the move involves."""

    to: _VersionText
    # For each field of the operator's own pod that must survive the upgrade, its Helm value there.
    operator_values: dict[Literal["tolerations", "nodeSelector", "affinity"], str] = {}
    notes: tuple[str, ...] = ()


class AgentSpec(_ProfileStruct, frozen=True):
    """One kind of pod that the operator makes, in a range of the product's versions."""

    name: _Name
    kind: Literal["Pod", "Job"]
    # Label selectors for its pods. Any may match; a new pod gets the first.
    labels: Annotated[list[dict[str, str]], msgspec.Meta(min_length=1)]
    # How a pod gets to its node. `anywhere` is for one that is not made for each node.
    placement: Literal["nodeName", "hostname", "anywhere"]
    since: _VersionText | None = None
    before: _VersionText | None = None
    name_prefix: str = ""
    any_namespace: bool = False
    # Whether its first container's image has the operator's tag, which tells a pod that an older release left.
    tagged_like_operator: bool = False
    # A label selector for the nodes that the operator considers at all.
    nodes: str = ""
    spec: dict[str, Any] = {}
    settings: tuple[OperatorSetting, ...] = ()
    upgrade: OperatorUpgrade | None = None

    def applies_to_version(self, version: ProductVersion | None) -> bool:
        """Whether the operator makes this pod in that version. An unknown version counts as the newest."""
        if version is None:
            return self.before is None
        since = parse_product_version(self.since or "")
        before = parse_product_version(self.before or "")
        return (since is None or version >= since) and (before is None or version < before)

    def find_setting(self, field: str) -> OperatorSetting | None:
        """Finds the setting that controls a field for the whole pod, and not for one container."""
        return next((setting for setting in self.settings if setting.field == field and not setting.container), None)


class ItemSelector(_ProfileStruct, frozen=True):
    """Picks the item of a resource's list that a pod comes from: the one whose `key` has the value of a pod's label."""

    key: str
    label: str
    # What the label has in front of that value. `{name}` stands for the resource's name.
    prefix: str = ""


class AntiAffinitySwitch(_ProfileStruct, frozen=True):
    """A field that chooses whether the anti-affinity that the operator writes is required or preferred."""

    path: _Path
    required: str | bool
    preferred: str | bool


class ResourceSpec(_ProfileStruct, frozen=True):
    """Where a kind of resource holds the settings of its pods, or of one sort of them."""

    # Only the group has to match.
    api_version: str
    kind: str
    # A whole pod template; or, by field of the pod's spec, the field of the resource that sets it.
    template: _Path = ""
    fields: dict[_Path, _Path] = {}
    replicas: _Path = ""
    # A reference to a workload, whose template is used if the reference is there.
    workload_ref: _Path = ""
    item: ItemSelector | None = None
    anti_affinity_switch: AntiAffinitySwitch | None = None

    # The entry is for the pods that have these labels, and for a resource that has this field.
    pod_labels: dict[str, str] = {}
    only_if: _Path = ""
    # The labels of a pod that name the resource. Without them, it is found among the pod's owners.
    name_label: str = ""
    namespace_label: str = ""

    # Whether the operator lays the resource's containers over its own by name, so that one may be added to change it.
    merges_containers: bool = False
    # The fields whose whole default is lost once a part of them is set.
    replaces_defaults: tuple[Literal["resources", "affinity", "securityContext", "readinessProbe"], ...] = ()
    # The container whose resources an init container gets if it has none of its own.
    resources_inherited_from: str = ""
    # With `ignores`, the resource does not pass a change on to the resource that it has made.
    on_change: Literal["keepsPods", "replacesPods", "ignores"] = "keepsPods"
    # Whether no patch can make the change.
    manual: bool = False
    # Shown with each fix, and with each that the user has to make by hand.
    note: str = ""
    manual_note: str = ""

    @property
    def group(self) -> str:
        return parse_api_group(self.api_version)


class OperatorProfile(_ProfileStruct, frozen=True):
    """One product: how to recognise its operator, and the pods that the operator makes."""

    profile_version: Literal[1, 2]
    product: _Name
    # The operator's image, without registry, path and tag.
    images: list[_Name] = []
    agents: list[AgentSpec] = []
    # Its chart, as `helm upgrade` usually names it.
    chart: str = ""
    # Of several entries that have a field for a change, the first counts.
    resources: tuple[ResourceSpec, ...] = ()
