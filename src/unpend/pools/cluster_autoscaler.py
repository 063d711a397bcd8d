"""What the cluster shows of cluster-autoscaler: its flags, its status ConfigMap and its events."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import find_pods_by_image, read_flag_values, split_image
from unpend.messages.parsing import parse_single_reason
from unpend.model.meta import ConfigMap
from unpend.model.objects.events import Event
from unpend.model.objects.workloads import Deployment
from unpend.model.patches import value_at
from unpend.model.selectors import parse_int64
from unpend.model.templates import (
    read_template,
)

AUTOSCALER_IMAGE = "cluster-autoscaler"
# The flags that unpend reads. A snapshot keeps these, and no others.
AutoscalerFlag = Literal[
    "--nodes",
    "--namespace",
    "--status-config-map-name",
    "--expendable-pods-priority-cutoff",
    "--startup-taint",
    "--status-taint",
    "--ignore-taint",
]
AUTOSCALER_FLAGS: tuple[AutoscalerFlag, ...] = get_args(AutoscalerFlag)
AUTOSCALER_STATUS_KEY = "status"
_TAINT_FLAGS: tuple[AutoscalerFlag, ...] = ("--startup-taint", "--status-taint", "--ignore-taint")
_DEFAULT_STATUS_NAME = "cluster-autoscaler-status"
_DEFAULT_PRIORITY_CUTOFF = -10
_SIZE_KEYS = ("minSize", "maxSize", "cloudProviderTarget")
# Older releases write their status as plain text, and newer ones as YAML.
_TEXT_STATUS_START = "Cluster-autoscaler status at"
_TEXT_STATUS_GROUP = re.compile(r"^ *Name: +(?P<name>\S+)\n(?P<lines>(?:(?! *Name:).*\n?)*)", re.MULTILINE)


class AutoscalerNodeGroup(NamedTuple):
    """A set of identical nodes that cluster-autoscaler resizes. A number is None if nothing tells it."""

    name: str
    min: int | None = None
    max: int | None = None
    target_size: int | None = None
    # Only Hetzner's flags tell these two.
    machine_type: str | None = None
    location: str = ""
    is_scaling_up: bool = False
    # Why it cannot grow now, if it is backing off or unhealthy.
    scale_up_problem: str = ""
    # How many of its machines exist and have not become nodes, although their time for that is up.
    unregistered_count: int = 0


class ClusterAutoscaler:
    """The cluster's cluster-autoscaler. If there is none, it has no pods and no node groups."""

    def __init__(self, cluster: Cluster, parse_yaml: Callable[[str], object]) -> None:
        self._cluster = cluster
        self._parse_yaml = parse_yaml
        self.pods = find_pods_by_image(cluster, (AUTOSCALER_IMAGE,))
        self.deployment, self._container = _find_deployment_and_container(cluster)

    def flag_values(self, name: AutoscalerFlag) -> list[str]:
        return read_flag_values(self._container, name)

    def flag_value(self, name: AutoscalerFlag, default: str) -> str:
        """The flag's value. If it is given more than once, the last counts."""
        values = self.flag_values(name)
        return values[-1] if values else default

    @property
    def status_config_map(self) -> tuple[str, str]:
        """The namespace and name of the ConfigMap in which it reports."""
        namespace = self.flag_value("--namespace", "kube-system")
        return namespace, self.flag_value("--status-config-map-name", _DEFAULT_STATUS_NAME)

    @property
    def is_down(self) -> bool:
        """Whether it is known not to run. Having no pods does not prove that, as a managed one has none to see."""
        if self.pods:
            return not any(pod.is_ready for pod in self.pods)
        return self.deployment is not None and not self.deployment.spec.replicas

    @property
    def priority_cutoff(self) -> int:
        """It adds no node for a pod whose priority is below this."""
        cutoff = parse_int64(self.flag_value("--expendable-pods-priority-cutoff", ""))
        return _DEFAULT_PRIORITY_CUTOFF if cutoff is None else cutoff

    @property
    def temporary_taint_keys(self) -> set[str]:
        """The taints that it has been told a node has only for a while."""
        return {key for flag in _TAINT_FLAGS for key in self.flag_values(flag)}

    @cached_property
    def node_groups(self) -> list[AutoscalerNodeGroup]:
        """The groups that its flags or its status name. Where both give a group's sizes, the status counts."""
        flag_groups = filter(None, map(_parse_nodes_flag, self.flag_values("--nodes")))
        groups = {group.name: group for group in flag_groups}
        for group in self._read_status():
            flag_group = groups.get(group.name, group)
            groups[group.name] = group._replace(machine_type=flag_group.machine_type, location=flag_group.location)
        for name, message in self._find_failed_scale_ups().items():
            if name in groups and not groups[name].scale_up_problem:
                groups[name] = groups[name]._replace(scale_up_problem=message, is_scaling_up=False)
        return list(groups.values())

    def _read_status(self) -> list[AutoscalerNodeGroup]:
        namespace, name = self.status_config_map
        config_map = self._cluster.get(ConfigMap, name, namespace)
        text = config_map.data.get(AUTOSCALER_STATUS_KEY) if config_map else None
        if not isinstance(text, str):
            return []
        if text.startswith(_TEXT_STATUS_START):
            return [_read_text_group(match["name"], match["lines"]) for match in _TEXT_STATUS_GROUP.finditer(text)]
        entries = value_at(self._parse_yaml(text), ("nodeGroups",))
        if not isinstance(entries, list):
            return []
        return [_read_yaml_group(entry) for entry in entries]

    def _find_failed_scale_ups(self) -> dict[str, str]:
        """For each group whose last scale-up failed, the message of that event."""
        _, status_name = self.status_config_map
        events = [event for event in self._cluster.all(Event) if event.subject.name == status_name]
        events.sort(key=lambda event: event.last_seen.timestamp() if event.last_seen else 0)
        failures = {}
        for event in events:
            reason = parse_single_reason(event.text)
            group_name = reason.facts.get("group") if reason else None
            if not reason or not group_name:
                continue
            if reason.topic == "scale-up-failed":
                failures[group_name] = event.text
            else:
                failures.pop(group_name, None)
        return failures


def _find_deployment_and_container(cluster: Cluster) -> tuple[Deployment | None, dict[str, Any]]:
    for deployment in cluster.all(Deployment):
        # Searching a template's bytes is far quicker than decoding it.
        if AUTOSCALER_IMAGE.encode() not in bytes(deployment.spec.template):
            continue
        containers = value_at(read_template(deployment), ("spec", "containers"))
        if not isinstance(containers, list):
            continue
        for container in containers:
            image_name, _ = split_image(str(value_at(container, ("image",))))
            if image_name == AUTOSCALER_IMAGE:
                return deployment, container
    return None, {}


def _parse_nodes_flag(text: str) -> AutoscalerNodeGroup | None:
    """Parses MIN:MAX:NAME, where the name may be a URL, or Hetzner's MIN:MAX:TYPE:LOCATION:NAME."""
    parts = text.split(":")
    if len(parts) < 3:
        return None
    min_size, max_size = map(parse_int64, parts[:2])
    if min_size is None or max_size is None:
        return None
    if len(parts) == 5 and "/" not in text:
        machine_type, location, name = parts[2:]
        return AutoscalerNodeGroup(
            name, min_size, max_size, machine_type=machine_type.lower(), location=location.lower()
        )
    return AutoscalerNodeGroup(":".join(parts[2:]), min_size, max_size)


def _read_yaml_group(entry: object) -> AutoscalerNodeGroup:
    backoff = value_at(entry, ("scaleUp", "backoffInfo"))
    group = _build_group(
        name=str(value_at(entry, ("name",))),
        sizes=[value_at(entry, ("health", key)) or 0 for key in _SIZE_KEYS],
        health=value_at(entry, ("health", "status")),
        scale_up=value_at(entry, ("scaleUp", "status")),
        backoff_cause=value_at(backoff, ("errorMessage",)) or value_at(backoff, ("errorCode",)),
    )
    return _with_unregistered(group, value_at(entry, ("health", "nodeCounts", "longUnregistered")))


def _read_text_group(name: str, lines: str) -> AutoscalerNodeGroup:
    def find_word_after(pattern: str) -> str | None:
        match = re.search(rf"\b{pattern}(\w+)", lines)
        return match[1] if match else None

    group = _build_group(
        name=name,
        sizes=[find_word_after(f"{key}=") for key in _SIZE_KEYS],
        health=find_word_after("Health: +"),
        scale_up=find_word_after("ScaleUp: +"),
    )
    return _with_unregistered(group, find_word_after("longUnregistered="))


def _with_unregistered(group: AutoscalerNodeGroup, count: object) -> AutoscalerNodeGroup:
    return group._replace(unregistered_count=parse_int64(str(count)) or 0)


def _build_group(
    *,
    name: str,
    sizes: Iterable[object],
    health: object,
    scale_up: object,
    backoff_cause: object = None,
) -> AutoscalerNodeGroup:
    min_size, max_size, target_size = (parse_int64(str(size)) for size in sizes)
    problem = ""
    if scale_up == "Backoff":
        problem = "it backs off after a failed scale-up"
        if backoff_cause:
            problem += f": {backoff_cause}"
    elif health == "Unhealthy":
        problem = "too many of its nodes are not ready"
    return AutoscalerNodeGroup(
        name,
        min_size,
        max_size,
        target_size,
        is_scaling_up=scale_up == "InProgress",
        scale_up_problem=problem,
    )
