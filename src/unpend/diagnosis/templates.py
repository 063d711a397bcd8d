"""Reads the arguments and variables in a workload's pod template, which no pod keeps."""

from typing import NamedTuple

from unpend.model.objects.workloads import PodController
from unpend.model.patches import list_items, value_at
from unpend.model.templates import list_container_paths, read_template


class ContainerSettings(NamedTuple):
    """What a container is told. It may be secret, so it is only searched."""

    # Its command, and then its arguments.
    arguments: list[str]
    # A value is empty if it comes from elsewhere, such as a Secret.
    variables: dict[str, str]
    # The names of those.
    indirect_variables: list[str]


def read_container_settings(workload: PodController) -> dict[str, ContainerSettings]:
    """By the names of the template's containers and init containers. Whatever is malformed is passed over."""
    template = read_template(workload)
    settings = {}
    for container in (value_at(template, path) for path in list_container_paths(template)):
        words = list_items(container, ("command",)) + list_items(container, ("args",))
        arguments = [word for word in words if isinstance(word, str)]
        env = list_items(container, ("env",))
        variables = {_get_text(item, "name"): _get_text(item, "value") for item in env}
        indirect = [_get_text(item, "name") for item in env if value_at(item, ("valueFrom",))]
        settings[_get_text(container, "name")] = ContainerSettings(arguments, variables, indirect)
    return settings


def _get_text(parent: object, field: str) -> str:
    value = value_at(parent, (field,))
    return value if isinstance(value, str) else ""
