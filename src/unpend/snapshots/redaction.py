"""Takes the values that may be secret out of an object, and keeps its shape.

`text.secrets` says which fields those are. This module says what remains of each. A field that has no rule of its own
here loses all its values.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import msgspec

from unpend.cluster.containers import read_flag_values, split_image
from unpend.diagnosis.links.jobs import NAME_LIKE_WORD
from unpend.fixes.moves.nodes import indicates_maintenance
from unpend.messages.containers.container import list_pod_containers
from unpend.messages.containers.restarts import START_ERROR_REASONS
from unpend.model.kinds import ALL_KINDS
from unpend.model.meta import RELEASE_NAME_ANNOTATION, ApiObject, ConfigMap, WorkloadMeta
from unpend.model.objects.events import Event
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import CONTAINER_LISTS, Pod
from unpend.model.objects.workloads import ControllerRevision, CronJob, Job
from unpend.model.patches import value_at
from unpend.snapshots import kept_fields, kept_messages
from unpend.text.credentials import hide_credentials
from unpend.text.redacted import OMITTED_MESSAGE, REDACTED_PREFIX
from unpend.text.secrets import HARMLESS_CLASS_PARAMETERS, LABEL_MAPS, SECRET_FIELDS, SecretPart, walk_scalars
from unpend.view import ClusterView

Document = dict[str, Any]

# Events with these reasons quote a container's command or its output.
_QUOTING_REASONS = frozenset({"Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook"})
# A runtime quotes a variable that it cannot set, with its value.
_QUOTED_VARIABLE = re.compile(
    r"(invalid environment variable|environment variable (?:name|value) can't|setenv:).*", re.DOTALL
)


class Redactor:
    """Redacts the objects of one snapshot.

    Equal values of one field get equal placeholders, so that two revisions still differ exactly where they did.
    """

    def __init__(self, view: ClusterView) -> None:
        self._cluster = view.cluster
        self._kept_flags = kept_fields.list_kept_flags(view)
        self._kept_config_map_keys = kept_fields.list_kept_config_map_keys(view)
        self._missing_objects = kept_fields.list_missing_objects(view)
        # For each name of a field or variable, the number that stands for each of its values.
        self._placeholder_numbers: defaultdict[str, dict[bytes, int]] = defaultdict(dict)

    def redact(self, api_object: ApiObject, document: Document) -> Document:
        """Redacts `document`, which is the whole JSON of `api_object`, in place, and returns it."""
        metadata = document["metadata"]
        managed_fields = metadata.pop("managedFields", None)
        # A ConfigMap's keys are left out along with their values.
        document.pop("binaryData", None)
        config_data = document.pop("data", None) or {}
        named_objects = self._find_named_objects(api_object, document)
        self._redact_within(document)
        is_of_release = RELEASE_NAME_ANNOTATION in api_object.metadata.annotations
        if managed_fields and is_of_release and isinstance(api_object.metadata, WorkloadMeta):
            # They tell whether a direct patch would make Helm's next upgrade fail.
            metadata["managedFields"] = redact_managed_fields(managed_fields)
        for container, names in named_objects:
            _note_named_objects(container, names)
        annotations = metadata.get("annotations") or {}
        if annotations:
            # The placeholder is there to tell revisions apart, which only a template's annotations do.
            annotations.pop(REDACTED_PREFIX, None)
        if isinstance(api_object, Node):
            maintenance_keys = filter(indicates_maintenance, api_object.metadata.annotations)
            metadata["annotations"] = dict.fromkeys(maintenance_keys, "") | annotations
        elif isinstance(api_object, ConfigMap):
            document["data"] = self._select_kept_data(api_object, config_data)
        elif isinstance(api_object, ControllerRevision):
            document["data"] = self._select_template(config_data)
        elif isinstance(api_object, Pod):
            _store_last_words(api_object, document)
        elif isinstance(api_object, Event) and _may_quote_anything(api_object):
            is_of_probe = api_object.reason == "Unhealthy"
            text = kept_messages.summarize_probe_event(self._cluster, api_object) if is_of_probe else OMITTED_MESSAGE
            document |= {field: text for field in ("message", "note") if field in document}
        return document

    def _find_named_objects(self, api_object: ApiObject, document: Document) -> list[tuple[Document, list[str]]]:
        """Pairs each container of a Job with the missing Secrets and ConfigMaps that it names, and so may make.

        A CronJob is treated alike, so that it still equals its Jobs.
        """
        missing = self._missing_objects.get(api_object.namespace)
        if not missing or not isinstance(api_object, Job | CronJob):
            return []
        job = value_at(document, ("spec", "jobTemplate")) or document
        lists = (value_at(job, ("spec", "template", "spec", field)) for field in CONTAINER_LISTS)
        containers = [item for items in lists if isinstance(items, list) for item in items if isinstance(item, dict)]
        return [(container, _select_named_objects(container, missing)) for container in containers]

    def _select_kept_data(self, config_map: ConfigMap, config_data: Document) -> Document:
        return {
            key: text
            for key, text in config_data.items()
            if (config_map.namespace, config_map.name, key) in self._kept_config_map_keys
        }

    def _select_template(self, revision_data: Document) -> Document:
        """Keeps only a pod template, since other controllers store what they like, such as a virtual machine's."""
        template = value_at(revision_data, ("spec", "template"))
        if not value_at(template, ("spec", "containers")):
            return {}
        self._redact_within(template)
        return {"spec": {"template": template}}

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
            return _hide_secrets_in_message(value)
        return self._make_placeholder(field, value)

    def _redact_mapping(self, field: str, mapping: Document) -> Document:
        match field:
            case "annotations":
                return self._redact_annotations(mapping)
            case "httpGet":
                return self._redact_http_get(mapping)
            case "terminated":
                return self._redact_terminated_state(mapping)
            case "waiting":
                return self._redact_waiting_state(mapping)
            case "parameters" if mapping.keys() <= HARMLESS_CLASS_PARAMETERS:
                # A fix may copy such a StorageClass, and needs its parameters for that.
                return mapping
        return {key: self._make_placeholder(key, value) for key, value in mapping.items()}

    def _redact_annotations(self, annotations: Document) -> Document:
        """Keeps those that unpend reads. One placeholder stands for all others, since even a key may be secret."""
        kept = {key: text for key, text in annotations.items() if kept_fields.is_kept_annotation(key)}
        omitted = {key: text for key, text in annotations.items() if key not in kept}
        if omitted:
            kept[REDACTED_PREFIX] = self._make_placeholder("annotations", omitted)
        return kept

    def _redact_http_get(self, http_get: Document) -> Document:
        self._redact_within(http_get)
        if "?" in str(http_get.get("path")):
            return self._with_placeholder(http_get, "path", "httpGet")
        return http_get

    def _redact_terminated_state(self, state: Document) -> Document:
        """Keeps the message only if no program has run, so that the words are the runtime's."""
        if state.get("reason") not in START_ERROR_REASONS:
            return self._with_placeholder(state, "message", "terminated")
        self._redact_within(state)
        return state

    def _redact_waiting_state(self, state: Document) -> Document:
        """Keeps the message, which the diagnosis needs, unless it quotes a hook's command and output."""
        self._redact_within(state)
        if state.get("reason") == "PostStartHookError":
            return state | {"message": OMITTED_MESSAGE}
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


def redact_managed_fields(value: object) -> object:
    """Leaves only the names of managers and fields. An annotation's key may be secret, and `v:` precedes a value."""
    if isinstance(value, list):
        return list(map(redact_managed_fields, value))
    if not isinstance(value, dict):
        return value
    kept = {key: item for key, item in value.items() if key != "f:annotations" and not key.startswith("v:")}
    # An empty set would say that the manager owns the field whole.
    return {key: redacted for key, item in kept.items() if (redacted := redact_managed_fields(item)) or not item}


def _store_last_words(pod: Pod, document: Document) -> None:
    if pod.is_plainly_well:
        return
    summaries = {
        container.name: kept_messages.summarize_last_words(container) for container in list_pod_containers(pod)
    }
    for field in ("initContainerStatuses", "containerStatuses"):
        for status in value_at(document, ("status", field)) or ():
            ending = value_at(status, ("state", "terminated")) or value_at(status, ("lastState", "terminated"))
            if ending and (summary := summaries.get(status.get("name"))):
                ending["message"] = summary


def _may_quote_anything(event: Event) -> bool:
    """Whether the event is about a probe or a hook, or about a kind that unpend does not read."""
    return event.reason in _QUOTING_REASONS or event.subject.kind not in ALL_KINDS


# Most of a cluster's messages are the same few.
@lru_cache(4096)
def _hide_secrets_in_message(text: str) -> str:
    return _QUOTED_VARIABLE.sub(r"\1 [hidden]", hide_credentials(text))


def _select_named_objects(container: Document, missing: Collection[tuple[str, str]]) -> list[str]:
    """Gives "KIND NAME" for each object of which the command, the arguments or the variables hold both words."""
    variables = [value for path, value in walk_scalars(container.get("env")) if len(path) == 2]
    text = " ".join(map(str, (container.get("command"), container.get("args"), *variables)))
    words, letters = set(NAME_LIKE_WORD.findall(text)), re.sub("[-_]", "", text.lower())
    return [f"{kind} {name}" for kind, name in sorted(missing) if name in words and kind in letters]


def _note_named_objects(container: Document, names: list[str]) -> None:
    """The note does not say where a name stood, so a password that happens to equal one is not given away."""
    if names and isinstance(container.get("args") or [], list):
        container["args"] = [*(container.get("args") or ()), f"{REDACTED_PREFIX}, names {' and '.join(names)}"]
