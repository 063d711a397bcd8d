"""Takes out of an object what may be secret, and keeps its shape."""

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
from unpend.text.secrets import HARMLESS_CLASS_PARAMETERS, LABEL_MAPS, SECRET_FIELDS

Document = dict[str, Any]

_SPECIAL = LABEL_MAPS | SECRET_FIELDS.keys()
# These events quote a container's command or its output.
_QUOTING_REASONS = frozenset({"Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook"})
_LEFT_OUT = "its words are left out of the snapshot"
# Most of a cluster's messages are the same few.
_without_credentials = lru_cache(4096)(hide_credentials)


class Redactor:
    """Equal values of one field get equal stand-ins, so that two revisions still differ where they did."""

    def __init__(self, flags: Mapping[str, Collection[str]], config_keys: Collection[tuple[str, str, str]]) -> None:
        self._flags, self._config_keys = flags, config_keys
        self._numbers: defaultdict[str, dict[bytes, int]] = defaultdict(dict)

    def redact(self, subject: ApiObject, document: Document) -> Document:
        """Changes `document`, which is the whole of `subject`."""
        metadata = document["metadata"]
        metadata.pop("managedFields", None)
        document.pop("binaryData", None)
        data = document.pop("data", None)
        self._walk(document)
        # Only a template's annotations tell revisions apart.
        if annotations := metadata.get("annotations"):
            annotations.pop(REDACTED_PREFIX, None)
        if isinstance(subject, Node):
            marks = {key: "" for key in subject.metadata.annotations if indicates_maintenance(key)}
            metadata["annotations"] = marks | (annotations or {})
        elif isinstance(subject, ConfigMap):
            place = subject.namespace, subject.name
            document["data"] = {key: text for key, text in (data or {}).items() if (*place, key) in self._config_keys}
        elif isinstance(subject, Event) and _may_quote_anything(subject):
            document |= {field: _LEFT_OUT for field in ("message", "note") if field in document}
        return document

    def _walk(self, part: Document | list[Any]) -> None:
        if isinstance(part, list):
            for inner in part:
                if type(inner) in (dict, list):
                    self._walk(inner)
            return
        for field, value in part.items():
            if field in _SPECIAL:
                if value and field not in LABEL_MAPS:
                    part[field] = self._field(part, field, value)
            elif type(value) in (dict, list):
                self._walk(value)

    def _field(self, holder: Document, field: str, value: Any) -> Any:  # noqa: ANN401, PLR0911
        match field, value:
            case "message" | "note" | "description", str():
                return _without_credentials(value)
            case "env" | "httpHeaders", list() if all(isinstance(one, dict) for one in value):
                return [self._with_stand_in(one, "value", str(one.get("name"))) for one in value]
            case "terminated", dict():
                return self._with_stand_in(value, "message", field)
            case "waiting", dict():
                self._walk(value)
                return value | {"message": _LEFT_OUT} if value.get("reason") == "PostStartHookError" else value
            case "httpGet", dict():
                self._walk(value)
                return self._with_stand_in(value, "path", field) if "?" in str(value.get("path")) else value
            case "annotations", dict():
                rest = {key: text for key, text in value.items() if key not in KEPT_ANNOTATIONS}
                kept = {key: text for key, text in value.items() if key in KEPT_ANNOTATIONS}
                return kept | {REDACTED_PREFIX: self._stand_in(field, rest)} if rest else kept
            case "parameters", dict() if value.keys() <= HARMLESS_CLASS_PARAMETERS:
                return value
            case _, dict():
                return {key: self._stand_in(key, inner) for key, inner in value.items()}
            case _, list():
                return [*self._flags_in(holder, field), self._stand_in(field, value)]
        return self._stand_in(field, value)

    def _flags_in(self, container: Document, field: str) -> list[str]:
        wanted = self._flags.get(split_image(str(container.get("image")))[0], ())
        words = {field: container[field]}
        return [f"{flag}={value}" for flag in sorted(wanted) for value in read_flag_values(words, flag)]

    def _with_stand_in(self, holder: Document, field: str, name: str) -> Document:
        return holder | {field: self._stand_in(name, holder[field])} if holder.get(field) else holder

    def _stand_in(self, name: str, value: object) -> str:
        numbers = self._numbers[name]
        return f"{REDACTED_PREFIX} {numbers.setdefault(msgspec.json.encode(value, order='sorted'), len(numbers) + 1)}"


def _may_quote_anything(event: Event) -> bool:
    return event.reason in _QUOTING_REASONS or event.subject.kind not in ALL_KINDS
