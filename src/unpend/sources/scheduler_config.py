"""Reads a KubeSchedulerConfiguration, by itself or inside the ConfigMap that usually holds it."""

from collections.abc import Iterator

import msgspec

from unpend.errors import InputError
from unpend.model.documents import normalize_document
from unpend.scheduling.scheduler_configuration import KubeSchedulerConfiguration
from unpend.sources.formats.content import InputContent, read_input
from unpend.sources.formats.json_or_yaml import parse_documents

_KIND = "KubeSchedulerConfiguration"


def read_scheduler_config(path: str) -> KubeSchedulerConfiguration:
    """Reads the file given as `--scheduler-config`, which must hold exactly one configuration."""
    configurations = list(_find_configurations(read_input(path), path))
    if len(configurations) != 1:
        count = len(configurations) or "no"
        raise InputError(f"{path}: holds {count} documents of kind {_KIND}, and --scheduler-config needs one")
    try:
        return msgspec.convert(normalize_document(configurations[0]), KubeSchedulerConfiguration)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from None


def _find_configurations(content: InputContent, path: str) -> Iterator[object]:
    for document in parse_documents(content):
        match document:
            case {"kind": "KubeSchedulerConfiguration"}:
                yield document
            case {"kind": "ConfigMap", "data": dict(data)}:
                for key, text in data.items():
                    if isinstance(text, str) and _KIND in text:
                        yield from _find_configurations(InputContent(f"{path}, key {key}", text.encode()), path)
