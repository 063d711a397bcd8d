"""Telling a program by its container: the image, and the flags."""

from collections.abc import Collection, Mapping
from typing import Any

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod


def split_image(image: str) -> tuple[str, str]:
    name, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    return name, tag


def find_pods_by_image(cluster: Cluster, names: Collection[str]) -> list[Pod]:
    """The unfinished pods that have an image of one of these names."""
    by_name = cluster.cached(_by_image)
    return [pod for name in names for pod in by_name.get(name, ()) if not pod.is_finished]


def _by_image(cluster: Cluster) -> dict[str, list[Pod]]:
    by_image: dict[str, list[Pod]] = {}
    for pod in cluster.pods:
        for container in pod.spec.containers:
            by_image.setdefault(container.image, []).append(pod)
    found: dict[str, list[Pod]] = {}
    for image, pods in by_image.items():
        found.setdefault(split_image(image)[0], []).extend(pods)
    return found


def read_flag_values(container: Mapping[str, Any], flag: str) -> list[str]:
    """Written as `--flag=value` or as two words."""
    parts = (container.get(part) for part in ("command", "args"))
    words = [str(word) for part in parts if isinstance(part, list) for word in part]
    return [
        word.partition("=")[2] if "=" in word else after
        for word, after in zip(words, [*words[1:], ""], strict=False)
        if word.partition("=")[0] == flag
    ]
