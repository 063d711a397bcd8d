"""Carries a change of a pod or workload over to the fields of the resources from which an operator makes it.

A `FieldLink` ties a field of the workload to the field of a resource that sets it. The links are tried from the most
specific to the least. Each takes the part of the change that lies in its field, and what is left at the end is what
the operator has no field for.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from unpend.catalog.operators.field_patterns import FieldPattern, ListItem, expand_field_pattern, parse_field_pattern
from unpend.catalog.operators.operator_profiles import ResourceSpec
from unpend.delivery.editing.errors import UneditableError
from unpend.delivery.manifests.rebase import is_contained_in, list_name_tests, rebase_patch
from unpend.delivery.operators.item_patches import compute_item_patch, with_field
from unpend.model.fixes import Reference
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import CONTAINER_LISTS, REQUIRED_AFFINITY_FIELD
from unpend.model.patches import FieldPath, PatchError, PatchOperation, apply_patch, parse_json_pointer, value_at
from unpend.text.secrets import find_secrets

Document = dict[str, Any]

# A profile names these like the fields of a pod, but they are the workload's.
_WORKLOAD_FIELDS = ("volumeClaimTemplates",)


class FieldLink(NamedTuple):
    """A field of the pod or workload, and the field of the resource that sets it."""

    workload_path: FieldPath
    resource_path: FieldPath


class WorkloadChange(NamedTuple):
    """A pod or workload as it is and as a fix wants it."""

    before: Document
    after: Document
    pod_spec_path: FieldPath
    pod_labels: dict[str, str]

    def list_changed_paths(self) -> list[FieldPath]:
        return [parse_json_pointer(operation["path"]) for operation in compute_item_patch(self.before, self.after)]

    def without(self, path: FieldPath) -> "WorkloadChange":
        """The change that is left once this field is as the fix wants it."""
        return self._replace(before=with_field(self.before, path, value_at(self.after, path)))

    def without_empty_mappings(self) -> "WorkloadChange":
        """A field that is carried over may leave an empty mapping on one side, which is no change."""
        return self._replace(before=_drop_empty_mappings(self.before), after=_drop_empty_mappings(self.after))


@dataclass
class ResourceEdit:
    """One resource, and what the fix makes of it."""

    target: Reference
    spec: ResourceSpec
    # None if it was not read, or may not be patched. `before` is then made up from what the pods have.
    resource: ApiObject | None
    before: Document
    after: Document
    links: Sequence[FieldLink]
    is_inferred: bool = False

    @property
    def patch(self) -> list[PatchOperation]:
        operations = list(compute_item_patch(self.before, self.after))
        return [*list_name_tests(self.before, operations), *operations]

    def carry(self, change: WorkloadChange) -> WorkloadChange:
        """Makes those parts of the change that the resource has a field for, and returns the rest."""
        if self.resource is None:
            # The rule is more often the operator's own than one that the user added.
            change = self._flip_anti_affinity(change)
        change = self._without_inherited_resources(change)
        for link in self.links:
            if value_at(change.before, link.workload_path) == value_at(change.after, link.workload_path):
                continue
            if self._is_set_in_container_list(link.workload_path, change):
                continue
            with suppress(UneditableError, PatchError):
                self.after = with_field(self.after, link.resource_path, self._compute_value(link, change))
                change = change.without(link.workload_path)
        self._complete_new_template(change)
        return self._flip_anti_affinity(change)

    def carry_back(self, edited: Document, workload: Document) -> Document:
        """Gives the fixed workload whatever else `edited` changes. Raises UneditableError or PatchError."""
        for workload_path, resource_path in self.links:
            intended, actual = value_at(self.after, resource_path), value_at(edited, resource_path)
            if intended != actual:
                value = _merge_change(intended, actual, value_at(workload, workload_path))
                workload = with_field(workload, workload_path, value)
        switch = self.spec.anti_affinity_switch
        if switch and read_field(edited, switch.path) != read_field(self.after, switch.path):
            raise UneditableError(f"it has another {switch.path}")
        return workload

    def list_overwritten_paths(self, change: WorkloadChange) -> Iterator[FieldPath]:
        """The fields that the fix sets, and in which the resource has something else than the pods."""
        for workload_path, resource_path in self.links:
            held, carried = value_at(self.before, resource_path), value_at(change.before, workload_path)
            for operation in compute_item_patch(held, value_at(self.after, resource_path)):
                path = parse_json_pointer(operation["path"])
                old = value_at(held, path)
                # The pod's list may be in another order.
                if operation["op"] != "replace" or old is None or any(step.isdecimal() for step in path):
                    continue
                if not is_contained_in(old, value_at(carried, path)):
                    yield (*resource_path, *path)

    def _is_set_in_container_list(self, path: FieldPath, change: WorkloadChange) -> bool:
        """Whether the resource's own list of containers sets this field of a container, which beats any other place."""
        list_path = path[:-2]
        if not self.spec.merges_containers or not list_path or list_path[-1] not in CONTAINER_LISTS:
            return False
        name = ListItem(str(value_at(change.before, (*path[:-1], "name"))))
        return any(
            value_at(self.before, written)
            for workload_path, resource_path in self.links
            if list_path[: len(workload_path)] == workload_path
            for written in expand_field_pattern(
                self.before, (name, str(path[-1])), (*resource_path, *list_path[len(workload_path) :])
            )
        )

    def _without_inherited_resources(self, change: WorkloadChange) -> WorkloadChange:
        """An init container that was given resources of its own would no longer follow the main container."""
        if not self.spec.resources_inherited_from:
            return change

        def read_sides(path: FieldPath) -> tuple[object, object]:
            return value_at(change.before, path), value_at(change.after, path)

        main, others = (
            list(expand_field_pattern(change.before, (key, ListItem(name), "resources"), change.pod_spec_path))
            for key, name in (("containers", self.spec.resources_inherited_from), ("initContainers", ""))
        )
        rest = change
        for path in others:
            if read_sides(path) in map(read_sides, main) and not self._is_set_in_container_list(path, change):
                rest = rest.without(path)
        return rest

    def _complete_new_template(self, change: WorkloadChange) -> None:
        """A CRD that embeds the schema of a pod refuses a spec without `containers`."""
        for workload_path, path in self.links:
            is_new = self.resource and value_at(self.before, path) is None and value_at(self.after, path)
            if workload_path == change.pod_spec_path and is_new and not value_at(self.after, (*path, "containers")):
                self.after = with_field(self.after, (*path, "containers"), [])

    def _compute_value(self, link: FieldLink, change: WorkloadChange) -> object:
        old, new = value_at(change.before, link.workload_path), value_at(change.after, link.workload_path)
        held = value_at(self.after, link.resource_path)
        if self.resource is not None:
            held = self._with_operator_defaults(held, old, new, link.workload_path[-1])
        return _merge_change(old, new, held)

    def _with_operator_defaults(self, held: Any, old: Any, new: Any, field: str | int) -> Any:  # noqa: ANN401
        """Adds to the resource's value what has to be there before a part of it can be changed."""
        if old == new or not old or not new:
            return held
        if field in self.spec.replaces_defaults:
            if not held and any(find_secrets(old)):
                raise UneditableError(f"the whole {field} would have to be printed")
            return held or old
        if field in CONTAINER_LISTS and self.spec.merges_containers and isinstance(held or [], list):
            return self._with_changed_containers(held or [], old, new)
        if not isinstance(old, dict) or not isinstance(new, dict) or not isinstance(held or {}, dict):
            return held
        members = {
            key: self._with_operator_defaults(value_at(held, (key,)), old[key], new.get(key), key) for key in old
        }
        return (held or {}) | {key: member for key, member in members.items() if member is not None} or held

    def _with_changed_containers(self, held: list[Any], old: list[Document], new: list[Document]) -> list[Any]:
        containers = {str(value_at(container, ("name",))): container for container in held}
        new_by_name = {str(container.get("name")): container for container in new}
        for container in old:
            name = str(container.get("name"))
            if new_by_name.get(name, container) != container:
                written = containers.get(name, {"name": name})
                containers[name] = self._with_operator_defaults(written, container, new_by_name[name], "")
        return list(containers.values())

    def _flip_anti_affinity(self, change: WorkloadChange) -> WorkloadChange:
        switch, path = self.spec.anti_affinity_switch, (*change.pod_spec_path, "affinity", "podAntiAffinity")
        old, new = (
            value_at(document, (*path, REQUIRED_AFFINITY_FIELD)) or () for document in (change.before, change.after)
        )
        if not switch or len(new) != len(old) - 1:
            return change
        switch_path = _to_path(switch.path)
        if self.resource is not None and value_at(self.before, switch_path) != switch.required:
            return change
        self.after = with_field(self.after, switch_path, switch.preferred)
        return change.without(path)


def start_edit(
    target: Reference, spec: ResourceSpec, resource: ApiObject | None, document: Document, change: WorkloadChange
) -> ResourceEdit:
    """Links the fields that the profile names. `document` is the resource's, and is not used without `resource`."""
    item_name = _find_item_name(target, spec, change)
    if resource is None:
        document = {}
    links: list[FieldLink] = []
    for workload_path, text in _list_workload_fields(spec, change):
        pattern, carried = parse_field_pattern(text), value_at(change.before, workload_path)
        if resource is None:
            document = _with_made_up_field(document, pattern, carried, {spec.item.key: item_name} if spec.item else {})
        paths = list(expand_field_pattern(document, pattern))
        if ListItem("") in pattern and spec.item:
            key_path = (spec.item.key,)
            depth = pattern.index(ListItem("")) + 1
            paths = [path for path in paths if value_at(document, (*path[:depth], *key_path)) == item_name]
        elif ListItem("") in pattern:
            taken = {link.resource_path for link in links}
            paths = [path for path in paths if value_at(document, path) == carried and path not in taken]
        links += [FieldLink(workload_path, path) for path in paths[:1]]
    return ResourceEdit(target, spec, resource, document, document, links)


def _find_item_name(target: Reference, spec: ResourceSpec, change: WorkloadChange) -> str:
    """Without the label, the workload's own name may tell."""
    if not spec.item:
        return ""
    name = change.pod_labels.get(spec.item.label) or value_at(change.before, ("metadata", "name"))
    return str(name).removeprefix(spec.item.prefix.replace("{name}", target.name))


def _list_workload_fields(spec: ResourceSpec, change: WorkloadChange) -> list[tuple[FieldPath, str]]:
    """Pairs each field of the workload with the resource's pattern for it, the most specific first."""
    fields = [(change.pod_spec_path, f"{spec.template}.spec")] if spec.template else []
    if spec.replicas and value_at(change.before, ("spec", "replicas")) is not None:
        fields.append((("spec", "replicas"), spec.replicas))
    for pod_field, resource_field in spec.fields.items():
        pattern = parse_field_pattern(pod_field)
        start = ("spec",) if pattern[0] in _WORKLOAD_FIELDS else change.pod_spec_path
        fields += [(path, resource_field) for path in expand_field_pattern(change.before, pattern, start)]
    return sorted(fields, key=lambda field: -len(field[0]))


def _with_made_up_field(document: Any, pattern: FieldPattern, value: object, item: Document) -> Any:  # noqa: ANN401
    """Adds a value to the stand-in for a resource. `item` starts a list's one item. Without it, each value gets one."""
    if not pattern:
        return value
    step, rest = pattern[0], pattern[1:]
    if isinstance(step, str):
        member = _with_made_up_field(value_at(document, (step,)), rest, value, item)
        return (document if isinstance(document, dict) else {}) | ({} if member is None else {step: member})
    items = document if isinstance(document, list) else []
    if item:
        return [_with_made_up_field(items[0] if items else item, rest, value, item)]
    return [*items, _with_made_up_field({"name": step.name} if step.name else {}, rest, value, item)]


def _merge_change(old: object, new: object, held: object) -> object:
    """Does to `held` what turned `old` into `new`, and keeps what only `held` has. Raises UneditableError."""
    if isinstance(old, list) and new is None:
        new = []
    source, target = ({} if value is None else {"value": value} for value in (old, held))
    patch = list(compute_item_patch(source, {} if new is None else {"value": new}))
    return apply_patch(target, rebase_patch(patch, source, target)).get("value")


def _drop_empty_mappings(value: Any) -> Any:  # noqa: ANN401
    if not isinstance(value, dict):
        return value
    members = {key: _drop_empty_mappings(member) for key, member in value.items()}
    return {key: member for key, member in members.items() if member != {}}


def _to_path(text: str) -> FieldPath:
    return tuple(step for step in parse_field_pattern(text) if isinstance(step, str))


def read_field(document: Document, text: str) -> object:
    """The value at a profile's path that leads through no list."""
    return value_at(document, _to_path(text))
