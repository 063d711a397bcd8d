"""Infers, for a resource that no profile describes, which fields set those of the pod: they hold the same value."""

import re
from collections.abc import Iterator

from unpend.delivery.manifests.rebase import is_contained_in
from unpend.delivery.operators.resource_edits import Document, FieldLink, WorkloadChange
from unpend.model.objects.pods import CONTAINER_LISTS
from unpend.model.patches import FieldPath, value_at

_MAX_DEPTH = 12
# These say where pods go, and an operator that passes one on mostly has the others beside it.
_PLACEMENT_FIELDS = ("nodeSelector", "tolerations", "affinity")


def infer_links(resource: Document, change: WorkloadChange) -> list[FieldLink]:
    """Links the resource's pod template or, if it has none, each changed field whose value it holds in one place."""
    fields = list(_walk(resource.get("spec"), ("spec",)))
    pod_spec = value_at(change.before, change.pod_spec_path)
    templates = [path for path, value in fields if _is_spec_of(value, pod_spec)]
    templates = [path for path in templates if _has_same_selector(value_at(resource, path), pod_spec)] or templates
    # A resource may list containers without having the other fields of a pod.
    if (template := _choose(templates, resource, change)) and len(template) > 1 and template[-1] == "spec":
        return [FieldLink(change.pod_spec_path, template)]
    links = (_find_link(fields, resource, change, path) for path in change.list_changed_paths())
    return list(dict.fromkeys(filter(None, links)))


def find_placement_section(resource: Document, change: WorkloadChange) -> FieldPath | None:
    """The mapping of the resource from which the pod has its selector, tolerations or affinity."""
    fields = list(_walk(resource.get("spec"), ("spec",)))
    links = (_find_link(fields, resource, change, (*change.pod_spec_path, name)) for name in _PLACEMENT_FIELDS)
    return next((link.resource_path[:-1] for link in links if link), None)


def _find_link(
    fields: list[tuple[FieldPath, object]], resource: Document, change: WorkloadChange, changed: FieldPath
) -> FieldLink | None:
    """Tries the whole field of the pod or container first, and then ever smaller parts of it."""
    start = len(change.pod_spec_path)
    if changed[:start] != change.pod_spec_path or len(changed) == start:
        return None
    for end in range(start + (3 if changed[start] in CONTAINER_LISTS else 1), len(changed) + 1):
        path = changed[:end]
        carried = value_at(change.before, path)
        candidates = [field for field, value in fields if _could_set(field, value, str(path[-1]), carried)]
        if candidates:
            chosen = _choose(candidates, resource, change)
            return FieldLink(path, chosen) if chosen else None
    return None


def _could_set(path: FieldPath, value: object, pod_field: str, carried: object) -> bool:
    """An equal value may be chance, as the pod's labels in a selector are, so the names must be alike too."""
    if not value or not carried or pod_field.lower() not in str(path[-1]).lower():
        return False
    if isinstance(value, list) and isinstance(carried, list):
        return all(any(is_contained_in(item, other) for other in carried) for item in value)
    return is_contained_in(value, carried)


def _choose(paths: list[FieldPath], resource: Document, change: WorkloadChange) -> FieldPath | None:
    """Of several places, the one whose keys and item names occur in the pod's name and labels. None for a tie."""
    pod_words = _split_words(" ".join(map(str, (change.before["metadata"].get("name"), *change.pod_labels.values()))))

    def count_shared_words(path: FieldPath) -> int:
        names = (value_at(resource, (*path[:end], "name")) for end in range(len(path)))
        return len(pod_words & _split_words(" ".join(step for step in (*path, *names) if isinstance(step, str))))

    counts = [count_shared_words(path) for path in paths]
    if not counts or counts.count(max(counts)) > 1:
        return None
    return paths[counts.index(max(counts))]


def _split_words(text: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]+", text)}


def _is_spec_of(value: object, pod_spec: object) -> bool:
    """Whether it has containers, all of which the pod has too."""
    written, running = (value_at(spec, ("containers",)) for spec in (value, pod_spec))
    if not written or not isinstance(written, list) or not isinstance(running, list):
        return False
    names = [value_at(container, ("name",)) for container in running]
    return all(value_at(container, ("name",)) in names for container in written)


def _has_same_selector(written: object, pod_spec: object) -> bool:
    return is_contained_in(value_at(written, ("nodeSelector",)), value_at(pod_spec, ("nodeSelector",)))


def _walk(value: object, path: FieldPath) -> Iterator[tuple[FieldPath, object]]:
    yield path, value
    if isinstance(value, (dict, list)) and len(path) < _MAX_DEPTH:
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(member, (*path, step))
