"""Compares two pod templates by meaning: list items by name, and amounts by value."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from unpend.catalog.template_fields import CHECKSUM_FIELD, CHECKSUM_WORDS, RESTART_FIELD, VERSION_LABELS
from unpend.model.documents import to_document
from unpend.model.objects.pods import CONTAINER_LISTS, Pod
from unpend.model.objects.workloads import RESTARTED_AT_ANNOTATION
from unpend.model.quantities import parse_quantity
from unpend.text.credentials import hide_credentials
from unpend.text.secrets import is_secret, shows_sign_of_credential, walk_scalars

# The field by which the items of each list are matched.
_ITEM_KEYS = {
    **dict.fromkeys((*CONTAINER_LISTS, "env", "imagePullSecrets", "resourceClaims", "volumes"), "name"),
    "ports": "containerPort",
    "tolerations": "key",
    "topologySpreadConstraints": "topologyKey",
    "volumeMounts": "mountPath",
}
# Their entries mean something one by one, so each is told even if the whole map is new.
_OPEN_MAPS = frozenset(
    (
        "metadata",
        "labels",
        "annotations",
        "nodeSelector",
        "affinity",
        "resources",
        "requests",
        "limits",
        "securityContext",
    )
)
# The API server keeps it equal to serviceAccountName.
_MIRRORED_FIELD = "serviceAccount"
_SHOWN_IN_PODS = ("nodeSelector", "tolerations", "priorityClassName", "runtimeClassName")
# A password can look like anything else, so only these values of a variable are shown: a switch, a log level, a size.
_PLAIN_VALUE = re.compile(
    r"(?i)true|false|yes|no|on|off|trace|debug|info|warn|warning|error|\d{1,5}(?:m?s|[kmg]i?b?|h)?"
)


class Difference(NamedTuple):
    """One field in which two templates differ. The values are raw and may be secret, and None stands for unset."""

    # Such as spec.template.spec.containers[api].env[MODE].value.
    path: str = "spec.template"
    # The same without list items, and from the pod's spec, its metadata or the container: ("env", "value").
    keys: tuple[str, ...] = ()
    container: str = ""
    # The name of the innermost list item.
    item: str = ""
    before: Any = None
    after: Any = None
    # Whether it is the limit of a resource that has no request, and so is its request too.
    is_also_request: bool = False

    @property
    def field(self) -> str:
        """As `catalog.template_fields` writes it."""
        if self.keys == ("annotations", RESTARTED_AT_ANNOTATION):
            return RESTART_FIELD
        if self.keys[:1] == ("annotations",) and any(word in self.keys[-1].lower() for word in CHECKSUM_WORDS):
            return CHECKSUM_FIELD
        return ".".join(self.keys)

    @property
    def is_incidental(self) -> bool:
        """Whether a tool wrote it, to mark a release or to bring a rollout about."""
        is_version = self.keys[:1] == ("labels",) and self.keys[-1] in VERSION_LABELS
        return is_version or self.field in (RESTART_FIELD, CHECKSUM_FIELD)

    @property
    def may_be_secret(self) -> bool:
        if self.field == "env.value" and not shows_sign_of_credential(self.item):
            return not all(value is None or _PLAIN_VALUE.fullmatch(str(value)) for value in (self.before, self.after))
        scalars = (*walk_scalars(self.before, self.keys), *walk_scalars(self.after, self.keys))
        return any(is_secret(path, value) or hide_credentials(str(value)) != str(value) for path, value in scalars)


def compare_templates(before: dict[str, Any], after: dict[str, Any]) -> list[Difference]:
    """Lists the differences in the order of the fields, with those of the metadata last."""
    differences: list[Difference] = []
    for part in ("spec", "metadata"):
        differences += _compare_maps(Difference(f"spec.template.{part}"), before.get(part), after.get(part))
    return differences


def compare_pods(before: Pod, after: Pod) -> list[Difference]:
    """For pods whose templates were not read. It sees only what unpend reads of a pod, and so no variable."""
    return compare_templates(_outline_template(before), _outline_template(after))


def read_amount(value: object) -> int | None:
    """None if the value is no quantity."""
    try:
        return parse_quantity(str(value))
    except ValueError:
        return None


def _outline_template(pod: Pod) -> dict[str, Any]:
    """Leaves out the fields that a controller writes differently into each pod."""
    spec = to_document(pod).get("spec", {})
    return {"spec": {field: spec.get(field) for field in (*CONTAINER_LISTS, *_SHOWN_IN_PODS)}}


def _compare(place: Difference, before: object, after: object) -> Iterator[Difference]:
    if before == after or (before in (None, {}, []) and after in (None, {}, [])):
        return
    field = place.keys[-1]
    are_maps = isinstance(before, dict) and isinstance(after, dict)
    if are_maps or (field in _OPEN_MAPS and all(isinstance(value, dict | None) for value in (before, after))):
        yield from _compare_maps(place, before, after)
        return
    old_items, new_items = _index_items(field, before), _index_items(field, after)
    if old_items is not None and new_items is not None:
        for name in old_items | new_items:
            yield from _compare_items(place, name, old_items.get(name), new_items.get(name))
    elif isinstance(before, list) and isinstance(after, list) and _are_parallel(before, after):
        for position, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from _compare_maps(place._replace(path=f"{place.path}[{position}]"), old, new)
    elif not _are_equal_amounts(place, before, after):
        yield place._replace(before=before, after=after)


def _compare_maps(place: Difference, before: object, after: object) -> Iterator[Difference]:
    old, new = (value if isinstance(value, dict) else {} for value in (before, after))
    for key in old | new:
        if key == _MIRRORED_FIELD and not place.keys:
            continue
        inner = place._replace(path=f"{place.path}.{key}", keys=(*place.keys, key))
        for difference in _compare(inner, old.get(key), new.get(key)):
            if key == "limits" and difference.keys[-1] not in (new.get("requests") or {}):
                yield difference._replace(is_also_request=True)
            else:
                yield difference


def _compare_items(place: Difference, name: str, before: object, after: object) -> Iterator[Difference]:
    place = place._replace(path=f"{place.path}[{name}]", item=name)
    if before is None or after is None:
        yield place._replace(before=before, after=after)
    elif place.keys[-1] in CONTAINER_LISTS:
        yield from _compare_maps(place._replace(keys=(), container=name, item=""), before, after)
    else:
        yield from _compare_maps(place, before, after)


def _index_items(field: str, items: object) -> dict[str, object] | None:
    """None unless each item has a name of its own."""
    key = _ITEM_KEYS.get(field)
    if key is None or not isinstance(items, list | None):
        return None
    by_name: dict[str, object] = {
        str(item[key]): item for item in items or () if isinstance(item, dict) and key in item
    }
    return by_name if len(by_name) == len(items or ()) else None


def _are_parallel(before: list[object], after: list[object]) -> bool:
    return len(before) == len(after) and all(isinstance(item, dict) for item in before + after)


def _are_equal_amounts(place: Difference, before: object, after: object) -> bool:
    is_amount = "resources" in place.keys or place.keys[-1] == "sizeLimit"
    return is_amount and read_amount(before) is not None and read_amount(before) == read_amount(after)
