"""Near misses: a label, toleration or quantity that is a slip away from one that would work."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import TYPE_CHECKING

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeIndex
from unpend.model.objects.nodes import (
    BETA_REGION_LABEL,
    BETA_ZONE_LABEL,
    HOSTNAME_LABEL,
    REGION_LABEL,
    ZONE_LABEL,
    Taint,
)
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.model.requests import SMALLEST_SLIPS, TOO_LITTLE_MEMORY, is_extended_resource
from unpend.model.selectors import Requirement
from unpend.text.english import format_list
from unpend.text.notes import Note
from unpend.view import ClusterView

if TYPE_CHECKING:
    from unpend.diagnosis.unit_slips import UnitSlip

_RENAMED_KEYS = {
    BETA_ZONE_LABEL: ZONE_LABEL,
    BETA_REGION_LABEL: REGION_LABEL,
    "node-role.kubernetes.io/master": "node-role.kubernetes.io/control-plane",
}
_FILLER = re.compile(r"\b(?:nodes?|pool|nodepool|group|nodegroup)\b")
_SYNONYMS = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64"}


def guess_intended_requirement(nodes: NodeIndex, wanted: Requirement) -> Requirement | None:
    """What a requirement that no node meets was probably meant to be."""
    if wanted.operator not in ("In", "Exists"):
        return None
    key = wanted.key if wanted.key in nodes.label_keys else _find_similar_key(wanted.key, nodes.label_keys)
    if key is None:
        return None
    present = nodes.by_label(key).domains
    values = tuple(filter(None, (_find_similar_value(nodes, key, value) for value in wanted.values)))
    if wanted.operator == "In" and not values and set(present) == {""}:
        values = ("",)
    guess = Requirement(key, wanted.operator, values)
    return guess if nodes.match_requirement(guess) else None


def describe_label_values(nodes: NodeIndex, key: str) -> str:
    values = sorted(nodes.by_label(key).domains)
    return f"nodes have {key}={format_list(values, last='or')}" if values else f"no node has the label {key}"


def _find_similar_key(key: str, existing_keys: set[str]) -> str | None:
    """Tries the key's newer name, then the same name under another prefix, and then a misspelling."""
    if _RENAMED_KEYS.get(key) in existing_keys:
        return _RENAMED_KEYS[key]
    name = _normalize(key.rpartition("/")[2])
    namesakes = [other for other in existing_keys if _normalize(other.rpartition("/")[2]) == name]
    return min(namesakes) if namesakes else find_similar_name(key, existing_keys)


def _find_similar_value(nodes: NodeIndex, key: str, value: str) -> str | None:
    if key == HOSTNAME_LABEL and value in nodes.position:
        return nodes[nodes.position[value]].metadata.labels.get(HOSTNAME_LABEL)
    existing_values = nodes.by_label(key).domains
    gist = _strip_filler(_SYNONYMS.get(value, value))
    if equivalents := [other for other in existing_values if _strip_filler(other) == gist]:
        return min(equivalents)
    # Machines and zones have names that differ by one character, and the neighbour is not what was meant.
    if key in (HOSTNAME_LABEL, ZONE_LABEL, BETA_ZONE_LABEL) or any(character.isdigit() for character in value):
        return None
    return find_similar_name(value, existing_values)


def _strip_filler(value: str) -> str:
    """Gives `general` for General-Pool."""
    return _normalize(_FILLER.sub("", value.casefold())) or _normalize(value)


def _normalize(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def find_similar_name(text: str, others: Iterable[str]) -> str | None:
    """A misspelling of the part after the slash. A shared prefix alone would make any two names look alike."""
    prefix, _, name = text.rpartition("/")
    names = {other.rpartition("/")[2]: other for other in sorted(others) if other.rpartition("/")[0] == prefix}
    alike = [other for other in names if _has_same_words(name, other)]
    matches = [swap for swap in _swap_letters(name) if swap in names] or get_close_matches(name, alike, 1, 0.75)
    return names[matches[0]] if matches else None


def _swap_letters(name: str) -> Iterator[str]:
    """Yields the name with each pair of neighbouring letters exchanged. In a short name, difflib sees no likeness."""
    for position in range(1, len(name) - 1):
        pair = name[position : position + 2]
        if pair.isalpha() and pair[0] != pair[1]:
            yield name[:position] + pair[::-1] + name[position + 2 :]


def _has_same_words(name: str, other_name: str) -> bool:
    """Not gpu-pool and cpu-pool, critical and non-critical, or customer-a and customer-b."""
    words, other_words = (re.findall(r"[^\W_]+", text.casefold()) for text in (name, other_name))
    if len(words) != len(other_words):
        return _normalize(name) == _normalize(other_name)
    return all(
        word[0] == other[0] and abs(len(word) - len(other)) <= 2 and get_close_matches(word, [other], 1, 0.75)
        for word, other in zip(words, other_words, strict=True)
    )


def explain_toleration_typos(pod: Pod, taint: Taint) -> Iterator[str]:
    for toleration in pod.spec.tolerations:
        if toleration.key and _normalize(toleration.key) == _normalize(taint.key):
            written = toleration.key + ("" if toleration.operator == "Exists" else f"={toleration.value}")
            written += f":{toleration.effect}" if toleration.effect else ""
            yield f"It tolerates {written}, but the taint is {taint}: key, value and effect must all match."


def explain_absent_resource(cluster: Cluster, resource: str) -> str | None:
    if cluster.allocatable.nodes_short_of(resource, 1) != cluster.nodes.all:
        return None
    offered = {name for node in cluster.nodes for name, size in node.status.allocatable.items() if size}
    if not is_extended_resource(resource):
        return f"No node offers {resource}: it has to be set aside on a node before the kubelet starts."
    if similar := _find_similar_key(resource, offered):
        return f"No node offers {resource}, but some offer {similar}."
    return f"No node offers {resource}: install or repair its device plugin, or add a node that has the hardware."


def list_unit_slips(view: ClusterView, pod: Pod, workload: PodController | Pod | None = None) -> "list[UnitSlip]":
    """Finds amounts in the wrong unit. `pod` may be a template, if `workload` says whose.

    Nearly every pod has only usual amounts, and the rule is not even imported for those.
    """
    containers = pod.spec.init_containers + pod.spec.containers
    for resources in filter(None, (pod.spec.resources, *(container.resources for container in containers))):
        for resource, amount in (*resources.requests.items(), *(resources.limits or {}).items()):
            if _is_unusual(resource, amount):
                from unpend.diagnosis.unit_slips import find_unit_slips

                return find_unit_slips(view, pod, workload)
    return []


def _is_unusual(resource: str, amount: int) -> bool:
    if resource == "memory" and 0 < amount < TOO_LITTLE_MEMORY:
        return True
    return resource in SMALLEST_SLIPS and amount >= SMALLEST_SLIPS[resource]


def explain_quantity_typos(view: ClusterView, pod: Pod, workload: PodController | None = None) -> list[Note]:
    slips = list_unit_slips(view, pod, workload)
    if not slips:
        return []
    from unpend.diagnosis.unit_slips import group_equal_slips, name_containers

    return [Note(slip.describe(name_containers(names))) for slip, names in group_equal_slips(slips)]
