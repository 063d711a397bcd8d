"""Takes the values that may be secret out of an object, and keeps its shape.

`text.secrets` says which fields those are. This module says what remains of each. A field that has no rule of its own
here loses all its values.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from unpend.cluster.containers import read_flag_values, split_image
from unpend.fixes.moves.nodes import indicates_maintenance
from unpend.model.kinds import ALL_KINDS
from unpend.model.meta import ApiObject, ConfigMap
from unpend.model.objects.events import Event
from unpend.model.objects.nodes import Node
from unpend.snapshots.kept_fields import KEPT_ANNOTATIONS
from unpend.text.credentials import hide_credentials
from unpend.text.redacted import REDACTED_PREFIX
from unpend.text.secrets import HARMLESS_CLASS_PARAMETERS, LABEL_MAPS, SECRET_FIELDS, SecretPart

Document = dict[str, Any]

# Events with these reasons quote a container's command or its output.
_QUOTING_REASONS = frozenset({"Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook"})
_OMITTED_MESSAGE = "its words are left out of the snapshot"
# Most of a cluster's messages are the same few.
_hide_credentials_cached = lru_cache(4096)(hide_credentials)


class Redactor:
    """Redacts the objects of one snapshot.

    Equal values of one field get equal placeholders, so that two revisions still differ exactly where they did.
    """

    def __init__(
        self, kept_flags: Mapping[str, Collection[str]], kept_config_map_keys: Collection[tuple[str, str, str]]
    ) -> None:
        self._kept_flags = kept_flags
        self._kept_config_map_keys = kept_config_map_keys
        # For each name of a field or variable, the number that stands for each of its values.
        self._placeholder_numbers: defaultdict[str, dict[bytes, int]] = defaultdict(dict)

    def redact(self, api_object: ApiObject, document: Document) -> Document:
        """Redacts `document`, which is the whole JSON of `api_object`, in place, and returns it."""
        metadata = document["metadata"]
        metadata.pop("managedFields", None)
        # A ConfigMap's keys are left out along with their values.
        document.pop("binaryData", None)
        config_data = document.pop("data", None) or {}
        self._redact_within(document)
        annotations = metadata.get("annotations") or {}
        if annotations:
            # The placeholder is there to tell revisions apart, which only a template's annotations do.
            annotations.pop(REDACTED_PREFIX, None)
        if isinstance(api_object, Node):
            maintenance_keys = filter(indicates_maintenance, api_object.metadata.annotations)
            metadata["annotations"] = dict.fromkeys(maintenance_keys, "") | annotations
        elif isinstance(api_object, ConfigMap):
            document["data"] = self._select_kept_data(api_object, config_data)
        elif isinstance(api_object, Event) and _may_quote_anything(api_object):
            document |= {field: _OMITTED_MESSAGE for field in ("message", "note") if field in document}
        return document

    def _select_kept_data(self, config_map: ConfigMap, config_data: Document) -> Document:
        return {
            key: text
            for key, text in config_data.items()
            if (config_map.namespace, config_map.name, key) in self._kept_config_map_keys
        }

    def _redact_within(self, parent: Document | list[Any]) -> None:
        """Redacts the secret fields at any depth, in place. This visits every value of the cluster."""
        if isinstance(parent, list):
            for item in parent:
                if type(item) in (dict, list):
                    self._redact_within(item)
            return
        for field, value in parent.items():
            if field in SECRET_FIELDS:
                if value:
                    parent[field] = self._redact_field(parent, field, value)
            elif type(value) in (dict, list) and field not in LABEL_MAPS:
                self._redact_within(value)

    def _redact_field(self, parent: Document, field: str, value: object) -> object:
        if isinstance(value, dict):
            return self._redact_mapping(field, value)
        if isinstance(value, list):
            return self._redact_list(parent, field, value)
        if isinstance(value, str) and SECRET_FIELDS[field] is SecretPart.QUOTED_CREDENTIALS:
            return _hide_credentials_cached(value)
        return self._make_placeholder(field, value)

    def _redact_mapping(self, field: str, mapping: Document) -> Document:
        match field:
            case "annotations":
                return self._redact_annotations(mapping)
            case "httpGet":
                return self._redact_http_get(mapping)
            case "terminated":
                return self._with_placeholder(mapping, "message", field)
            case "waiting":
                return self._redact_waiting_state(mapping)
            case "parameters" if mapping.keys() <= HARMLESS_CLASS_PARAMETERS:
                # A fix may copy such a StorageClass, and needs its parameters for that.
                return mapping
        return {key: self._make_placeholder(key, value) for key, value in mapping.items()}

    def _redact_annotations(self, annotations: Document) -> Document:
        """Keeps those that unpend reads. One placeholder stands for all others, since even a key may be secret."""
        kept = {key: text for key, text in annotations.items() if key in KEPT_ANNOTATIONS}
        omitted = {key: text for key, text in annotations.items() if key not in KEPT_ANNOTATIONS}
        if omitted:
            kept[REDACTED_PREFIX] = self._make_placeholder("annotations", omitted)
        return kept

    def _redact_http_get(self, http_get: Document) -> Document:
        self._redact_within(http_get)
        if "?" in str(http_get.get("path")):
            return self._with_placeholder(http_get, "path", "httpGet")
        return http_get

    def _redact_waiting_state(self, state: Document) -> Document:
        """Keeps the message, which the diagnosis needs, unless it quotes a hook's command and output."""
        self._redact_within(state)
        if state.get("reason") == "PostStartHookError":
            return state | {"message": _OMITTED_MESSAGE}
        return state

    def _redact_list(self, parent: Document, field: str, items: list[Any]) -> list[Any]:
        if field in ("env", "httpHeaders") and all(isinstance(item, dict) for item in items):
            return [self._with_placeholder(item, "value", str(item.get("name"))) for item in items]
        return [*self._select_kept_flags(parent, field), self._make_placeholder(field, items)]

    def _select_kept_flags(self, container: Document, field: str) -> list[str]:
        """Returns the flags that unpend reads from a container's `command` or `args`, each as one word."""
        image_name = split_image(str(container.get("image")))[0]
        flags = sorted(self._kept_flags.get(image_name, ()))
        only_this_field = {field: container[field]}
        return [f"{flag}={value}" for flag in flags for value in read_flag_values(only_this_field, flag)]

    def _with_placeholder(self, parent: Document, field: str, name: str) -> Document:
        if not parent.get(field):
            return parent
        return parent | {field: self._make_placeholder(name, parent[field])}

    def _make_placeholder(self, name: str, value: object) -> str:
        """Returns the text that stands for a value. The values of each name are numbered from 1."""
        numbers = self._placeholder_numbers[name]
        number = numbers.setdefault(msgspec.json.encode(value, order="sorted"), len(numbers) + 1)
        return f"{REDACTED_PREFIX} {number}"


def _may_quote_anything(event: Event) -> bool:
    """Whether the event is about a probe or a hook, or about a kind that unpend does not read."""
    return event.reason in _QUOTING_REASONS or event.subject.kind not in ALL_KINDS
