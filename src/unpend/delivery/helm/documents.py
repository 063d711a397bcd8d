"""Carries changes between rendered objects and live ones, which have defaults and may order their lists otherwise."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from unpend.model.objects.pods import CONTAINER_LISTS
from unpend.model.patches import FieldPath, compute_patch, parse_json_pointer, value_at
from unpend.sources.helm.comparison import ObjectDocument, flatten_for_comparison, get_item_name, index_by_name
from unpend.sources.helm.manifests import RenderedObjectKey
from unpend.sources.helm.values import walk_nested, with_value_at
from unpend.text.redacted import contains_redacted_value

_POD_SPEC_PATHS: tuple[FieldPath, ...] = (
    ("spec", "template", "spec"),
    ("spec", "jobTemplate", "spec", "template", "spec"),
)
_SCHEDULING_FIELDS = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "priorityClassName")
_CONTAINER_FIELDS = ("image", "resources", "command", "args", "env")


def merge_three_way(before: object, after: object, onto: object) -> Any:  # noqa: ANN401
    """Changes `onto` as `before` was changed into `after`. Items of lists are matched by name, or by position."""
    if before == after:
        return onto
    if isinstance(after, dict):
        return _merge_mappings(
            before if isinstance(before, dict) else {}, after, onto if isinstance(onto, dict) else {}
        )
    old_items, new_items, target_items = map(index_by_name, (before, after, onto))
    if not (old_items and new_items and target_items):
        return _merge_by_position(before, after, onto)
    # What only one side has, such as an injected container, is not carried over.
    foreign_names = old_items.keys() - target_items.keys()
    merged = merge_three_way(old_items, new_items, target_items)
    return [item for name, item in merged.items() if name not in foreign_names]


def _merge_by_position(before: object, after: object, onto: object) -> object:
    """Gives `after` whole, unless all three are lists of what is plainly the same items."""
    if not (isinstance(before, list) and isinstance(after, list) and isinstance(onto, list)):
        return after
    if len(before) == len(after) == len(onto) and (is_contained(before, onto) or is_contained(onto, before)):
        return list(map(merge_three_way, before, after, onto))
    return after


def _merge_mappings(before: dict[Any, Any], after: dict[Any, Any], onto: dict[Any, Any]) -> dict[Any, Any]:
    merged = {key: value for key, value in onto.items() if key in after or key not in before}
    for key, value in after.items():
        if before.get(key) != value:
            merged[key] = merge_three_way(before.get(key), value, onto.get(key))
    return merged


def undo_random_changes(
    rendered: ObjectDocument, baseline: ObjectDocument, second_baseline: ObjectDocument
) -> ObjectDocument:
    """Restores what differs in every rendering, such as the checksum of a password that a real upgrade looks up."""
    for path, value in walk_nested(baseline):
        is_random = isinstance(value, str) and value != value_at(second_baseline, path)
        if is_random and value_at(rendered, path):
            rendered = with_value_at(rendered, path, value)
    return rendered


def truncate_to_field(path: FieldPath) -> FieldPath:
    """Cuts a path after the field of a spec or a container that it lies in, such as `tolerations` or `resources`."""
    start = max((position + 1 for position, step in enumerate(path) if step == "spec"), default=0)
    is_in_container = start < len(path) and path[start] in CONTAINER_LISTS
    return path[: start + (3 if is_in_container else 1)]


def name_field(path: FieldPath, key: RenderedObjectKey) -> str:
    """Such as "tolerations of Deployment web", or "resources of Deployment web"."""
    steps = [step for step in takewhile(lambda step: step != "-", truncate_to_field(path)) if isinstance(step, str)]
    return f"{steps[-1]} of {key}"


def is_contained(rendered: object, live: object, path: FieldPath = ()) -> bool:
    """Whether the live value says all that the rendered one does. It may say more, as the server adds defaults."""
    if not flatten_for_comparison(rendered, path):
        return True
    if isinstance(rendered, dict):
        return all(is_contained(part, value_at(live, (step,)), (*path, step)) for step, part in rendered.items())
    if isinstance(rendered, list):
        if not isinstance(live, list) or len(rendered) != len(live):
            return False
        return all(is_contained(item, live[position], (*path, position)) for position, item in enumerate(rendered))
    return flatten_for_comparison(rendered, path) == flatten_for_comparison(live, path)


def list_changed_fields(before: ObjectDocument, after: ObjectDocument) -> list[FieldPath]:
    """The paths of the fields that differ, each cut as by `truncate_to_field`."""
    return [truncate_to_field(parse_json_pointer(operation["path"])) for operation in compute_patch(before, after)]


def translate_path(path: FieldPath, source: object, target: object) -> FieldPath:
    """Finds the same place in another document, whose containers may be in another order."""
    translated: FieldPath = ()
    for depth, step in enumerate(path):
        names = list(index_by_name(value_at(target, translated))) if isinstance(step, int) else []
        name = get_item_name(value_at(source, path[: depth + 1]))
        translated += (names.index(name) if name in names else step,)
    return translated


def find_drifted_fields(rendered: ObjectDocument, live: ObjectDocument) -> Iterator[tuple[FieldPath, object]]:
    """Yields each of the main fields that is not as the chart renders it: its live path, and that value."""
    replicas = value_at(rendered, ("spec", "replicas"))
    if replicas not in (None, live.get("spec", {}).get("replicas", 1)):
        yield ("spec", "replicas"), replicas
    for path in _list_compared_paths(rendered, live):
        value, live_path = value_at(rendered, path), translate_path(path, rendered, live)
        live_value = value_at(live, live_path)
        if contains_redacted_value(live_value):
            continue
        # The live object may have more, from defaults and webhooks.
        if not flatten_for_comparison(value).items() <= flatten_for_comparison(live_value).items():
            yield live_path, value


def _list_compared_paths(rendered: ObjectDocument, live: ObjectDocument) -> Iterator[FieldPath]:
    for spec_path in _POD_SPEC_PATHS:
        yield from ((*spec_path, field) for field in _SCHEDULING_FIELDS)
        for container_list in CONTAINER_LISTS:
            list_path = (*spec_path, container_list)
            live_containers = index_by_name(value_at(live, list_path))
            for position, name in enumerate(index_by_name(value_at(rendered, list_path))):
                if name in live_containers:
                    yield from ((*list_path, position, field) for field in _CONTAINER_FIELDS)
