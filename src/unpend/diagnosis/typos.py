"""Near misses: a label, toleration or quantity that is a slip away from one that would work."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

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
from unpend.model.requests import is_extended_resource
from unpend.model.selectors import Requirement
from unpend.text.english import format_amount, format_list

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
    key = wanted.key if wanted.key in nodes.label_keys else _similar_key(wanted.key, nodes.label_keys)
    if key is None:
        return None
    present = nodes.by_label(key).domains
    values = tuple(filter(None, (_similar_value(nodes, key, value) for value in wanted.values)))
    if wanted.operator == "In" and not values and set(present) == {""}:
        values = ("",)
    guess = Requirement(key, wanted.operator, values)
    return guess if nodes.match_requirement(guess) else None


def describe_label_values(nodes: NodeIndex, key: str) -> str:
    values = sorted(nodes.by_label(key).domains)
    return f"nodes have {key}={format_list(values, last='or')}" if values else f"no node has the label {key}"


def _similar_key(key: str, keys: set[str]) -> str | None:
    same_ending = sorted(
        other for other in keys if _squashed(other.rpartition("/")[2]) == _squashed(key.rpartition("/")[2])
    )
    renamed = [_RENAMED_KEYS[key]] if _RENAMED_KEYS.get(key) in keys else []
    return next(iter(renamed + same_ending), None) or find_similar_name(key, keys)


def _similar_value(nodes: NodeIndex, key: str, value: str) -> str | None:
    if key == HOSTNAME_LABEL and value in nodes.position:
        return nodes[nodes.position[value]].metadata.labels.get(HOSTNAME_LABEL)
    present = nodes.by_label(key).domains
    alike = sorted(other for other in present if _core(other) == _core(_SYNONYMS.get(value, value)))
    # Machines and zones have names that differ by one character, and the neighbour is not what was meant.
    names_a_place = key in (HOSTNAME_LABEL, ZONE_LABEL, BETA_ZONE_LABEL) or any(
        character.isdigit() for character in value
    )
    return alike[0] if alike else None if names_a_place else find_similar_name(value, present)


def _core(value: str) -> str:
    """`general` for General-Pool."""
    return _squashed(_FILLER.sub("", value.casefold())) or _squashed(value)


def _squashed(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def find_similar_name(text: str, others: Iterable[str]) -> str | None:
    """A misspelling of the part after the slash. A shared prefix alone would make any two names look alike."""
    prefix, _, name = text.rpartition("/")
    names = {other.rpartition("/")[2]: other for other in sorted(others) if other.rpartition("/")[0] == prefix}
    alike = [other for other in names if _has_the_same_words(name, other)]
    return next((names[match] for match in get_close_matches(name, alike, 1, 0.75)), None)


def _has_the_same_words(one: str, other: str) -> bool:
    """Not gpu-pool and cpu-pool, critical and non-critical, or customer-a and customer-b."""
    ours, theirs = (re.findall(r"[^\W_]+", name.casefold()) for name in (one, other))
    if len(ours) != len(theirs):
        return _squashed(one) == _squashed(other)
    return all(
        word[0] == like[0] and abs(len(word) - len(like)) <= 2 and get_close_matches(word, [like], 1, 0.75)
        for word, like in zip(ours, theirs, strict=True)
    )


def explain_toleration_typos(pod: Pod, taint: Taint) -> Iterator[str]:
    for toleration in pod.spec.tolerations:
        if toleration.key and _squashed(toleration.key) == _squashed(taint.key):
            written = toleration.key + ("" if toleration.operator == "Exists" else f"={toleration.value}")
            written += f":{toleration.effect}" if toleration.effect else ""
            yield f"It tolerates {written}, but the taint is {taint}: key, value and effect must all match."


def explain_absent_resource(cluster: Cluster, resource: str) -> str | None:
    if cluster.allocatable.nodes_short_of(resource, 1) != cluster.nodes.all:
        return None
    offered = {name for node in cluster.nodes for name, size in node.status.allocatable.items() if size}
    if similar := _similar_key(resource, offered) if is_extended_resource(resource) else None:
        return f"No node offers {resource}, but some offer {similar}."
    if is_extended_resource(resource):
        return f"No node offers {resource}: install or repair its device plugin, or add a node that has the hardware."
    return f"No node offers {resource}: it has to be set aside on a node before the kubelet starts."


def explain_quantity_typos(cluster: Cluster, pod: Pod) -> Iterator[str]:
    for container in pod.spec.init_containers + pod.spec.containers:
        for resource, asked in container.resources.requests.items():
            whose = f"Container {container.name} asks for {resource} {asked.text}"
            if resource == "memory" and asked.text.endswith("m") and asked < 1_000_000:
                size = "half a byte" if 400 <= asked <= 600 else f"{asked / 1000:g} bytes"
                yield f"{whose}, which is {size}: m means thousandths. {asked.text[:-1]}Mi was probably meant."
            elif resource == "cpu" and asked >= 100_000 and asked % 1000 == 0 and _beyond_all(cluster, "cpu", asked):
                yield f"{whose}, which is {format_amount('cpu', asked)} whole cores. {asked // 1000}m was probably meant."


def _beyond_all(cluster: Cluster, resource: str, needed: int) -> bool:
    return bool(cluster.nodes) and cluster.allocatable.nodes_short_of(resource, needed) == cluster.nodes.all
