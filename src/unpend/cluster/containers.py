"""Recognises a program that runs in the cluster by its container's image, and reads its flags."""

from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod


def split_image(image: str) -> tuple[str, str]:
    """Gives an image's name, without its registry and path, and its tag. Any digest is dropped."""
    name, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    return name, tag


def find_pods_by_image(cluster: Cluster, names: Collection[str]) -> list[Pod]:
    """The unfinished pods that have an image of one of these names."""
    pods_by_name = cluster.cached(_index_by_image_name)
    return [pod for name in names for pod in pods_by_name.get(name, ()) if not pod.is_finished]


def _index_by_image_name(cluster: Cluster) -> dict[str, list[Pod]]:
    # There are far fewer images than pods, so grouping comes before splitting.
    pods_by_image: dict[str, list[Pod]] = {}
    for pod in cluster.pods:
        for container in pod.spec.containers:
            pods_by_image.setdefault(container.image, []).append(pod)
    pods_by_name: dict[str, list[Pod]] = {}
    for image, pods in pods_by_image.items():
        name, _ = split_image(image)
        pods_by_name.setdefault(name, []).extend(pods)
    return pods_by_name


def read_flag_values(container: Mapping[str, Any], flag: str) -> list[str]:
    """Lists each value that a container's command line gives a flag, whether as `--flag=value` or as two words."""
    words: list[str] = []
    for part in (container.get("command"), container.get("args")):
        if isinstance(part, list):
            words += map(str, part)
    values = []
    for word, next_word in pairwise([*words, ""]):
        name, equals_sign, value = word.partition("=")
        if name == flag:
            values.append(value if equals_sign else next_word)
    return values
