"""The objects of a release, as helm renders them or has stored them."""

from typing import NamedTuple

from unpend.model.documents import normalize_document
from unpend.model.objects.workloads import HELM_HOOK_ANNOTATION
from unpend.model.patches import value_at
from unpend.sources.formats.content import InputContent
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.helm.comparison import ObjectDocument


class RenderedObjectKey(NamedTuple):
    """Identifies an object in every rendering of a chart. One that names no namespace has the release's."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


RenderedObjects = dict[RenderedObjectKey, ObjectDocument]


def parse_objects(text: bytes, release_namespace: str) -> RenderedObjects:
    """Parses YAML documents, and unpacks each List among them."""
    objects: RenderedObjects = {}
    for document in normalize_document(parse_documents(InputContent("the rendered chart", text))):
        if not isinstance(document, dict):
            continue
        for item in document.get("items", []) if document.get("kind") == "List" else [document]:
            namespace = value_at(item, ("metadata", "namespace")) or release_namespace
            name = value_at(item, ("metadata", "name")) or value_at(item, ("metadata", "generateName"))
            objects[RenderedObjectKey(str(item.get("kind")), str(namespace), str(name))] = item
    return objects


def list_hook_events(document: ObjectDocument) -> list[str]:
    """When Helm creates the object, such as `pre-upgrade`. Empty if it is no hook."""
    events = value_at(document, ("metadata", "annotations", HELM_HOOK_ANNOTATION)) or ""
    return str(events).replace(",", " ").split()


def is_upgrade_hook(document: ObjectDocument) -> bool:
    return not {"pre-upgrade", "post-upgrade"}.isdisjoint(list_hook_events(document))
