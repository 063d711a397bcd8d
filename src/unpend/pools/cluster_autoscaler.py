"""What the cluster shows of cluster-autoscaler: its flags, its status ConfigMap and its events."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import find_pods_by_image, read_flag_values, split_image
from unpend.messages.parsing import parse_single_reason
from unpend.model.documents import to_document
from unpend.model.meta import ConfigMap
from unpend.model.objects.events import Event
from unpend.model.objects.workloads import Deployment
from unpend.model.patches import value_at
from unpend.model.selectors import parse_int64

AUTOSCALER_IMAGE = "cluster-autoscaler"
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
_STATUS = "cluster-autoscaler-status"
_TEXT_GROUP = re.compile(r"^ *Name: +(\S+)\n((?:(?! *Name:).*\n?)*)", re.MULTILINE)


class AutoscalerNodeGroup(NamedTuple):
    name: str
    min: int | None = None
    max: int | None = None
    target_size: int | None = None
    # Only Hetzner's flags tell it.
    machine_type: str | None = None
    location: str = ""
    is_scaling_up: bool = False
    # Why it cannot grow now, if it is backing off or unhealthy.
    scale_up_problem: str = ""


class ClusterAutoscaler:
    def __init__(self, cluster: Cluster, parse: Callable[[str], object]) -> None:
        self._cluster, self._parse = cluster, parse
        self.pods = find_pods_by_image(cluster, (AUTOSCALER_IMAGE,))
        found = next(self._deployments(), None)
        self.deployment, self._container = found[0] if found else None, found[1] if found else {}

    def _deployments(self) -> Iterator[tuple[Deployment, dict[str, Any]]]:
        for one in self._cluster.all(Deployment):
            written = (
                value_at(to_document(one), ("spec", "template", "spec", "containers"))
                if AUTOSCALER_IMAGE.encode() in bytes(one.spec.template)
                else None
            )
            for container in written if isinstance(written, list) else ():
                if split_image(str(value_at(container, ("image",))))[0] == AUTOSCALER_IMAGE:
                    yield one, container

    def flag_values(self, name: AutoscalerFlag) -> list[str]:
        return read_flag_values(self._container, name)

    def flag_value(self, name: AutoscalerFlag, default: str) -> str:
        return [default, *self.flag_values(name)][-1]

    @property
    def status_config_map(self) -> tuple[str, str]:
        return self.flag_value("--namespace", "kube-system"), self.flag_value("--status-config-map-name", _STATUS)

    @property
    def is_down(self) -> bool:
        """A managed one has no pods to see."""
        return bool(self.pods or (self.deployment and not self.deployment.spec.replicas)) and not any(
            pod.is_ready for pod in self.pods
        )

    @property
    def priority_cutoff(self) -> int:
        found = parse_int64(self.flag_value("--expendable-pods-priority-cutoff", "-10"))
        return -10 if found is None else found

    @property
    def temporary_taint_keys(self) -> set[str]:
        return {key for flag in AUTOSCALER_FLAGS if flag.endswith("-taint") for key in self.flag_values(flag)}

    @cached_property
    def node_groups(self) -> list[AutoscalerNodeGroup]:
        found = {group.name: group for group in filter(None, map(_from_flag, self.flag_values("--nodes")))}
        namespace, name = self.status_config_map
        held = self._cluster.get(ConfigMap, name, namespace)
        text = held.data.get(AUTOSCALER_STATUS_KEY) if held else None
        for group in self._from_status(text) if isinstance(text, str) else ():
            flagged = found.get(group.name, group)
            found[group.name] = group._replace(machine_type=flagged.machine_type, location=flagged.location)
        for group_name, cause in self._failures().items():
            if group_name in found and not found[group_name].scale_up_problem:
                found[group_name] = found[group_name]._replace(scale_up_problem=cause, is_scaling_up=False)
        return list(found.values())

    def _from_status(self, text: str) -> Iterator[AutoscalerNodeGroup]:
        if text.startswith("Cluster-autoscaler status at"):
            yield from (_from_text(*found.groups()) for found in _TEXT_GROUP.finditer(text))
            return
        listed = value_at(self._parse(text), ("nodeGroups",))
        yield from map(_from_yaml, listed if isinstance(listed, list) else ())

    def _failures(self) -> dict[str, str]:
        """For each group whose last scale-up failed, the words of that event."""
        about = [one for one in self._cluster.all(Event) if one.subject.name == self.status_config_map[1]]
        found = {}
        for event in sorted(about, key=lambda one: one.last_seen.timestamp() if one.last_seen else 0):
            if (reason := parse_single_reason(event.text)) and (group := reason.facts.get("group")):
                found[group] = event.text if reason.topic == "scale-up-failed" else ""
        return {group: cause for group, cause in found.items() if cause}


def _from_flag(text: str) -> AutoscalerNodeGroup | None:
    parts = text.split(":")
    if len(parts) < 3 or parse_int64(parts[0]) is None or parse_int64(parts[1]) is None:
        return None
    low, high = int(parts[0]), int(parts[1])
    if len(parts) == 5 and "/" not in text:
        return AutoscalerNodeGroup(parts[4], low, high, machine_type=parts[2].lower(), location=parts[3].lower())
    return AutoscalerNodeGroup(":".join(parts[2:]), low, high)


def _group(name: object, numbers: list[object], health: object, scale_up: object, cause: object) -> AutoscalerNodeGroup:
    low, high, target = (parse_int64(str(number)) for number in numbers)
    backoff = f"it backs off after a failed scale-up{f': {cause}' if cause else ''}" if scale_up == "Backoff" else ""
    trouble = backoff or ("too many of its nodes are not ready" if health == "Unhealthy" else "")
    return AutoscalerNodeGroup(
        str(name), low, high, target, is_scaling_up=scale_up == "InProgress", scale_up_problem=trouble
    )


def _from_yaml(entry: object) -> AutoscalerNodeGroup:
    numbers = [value_at(entry, ("health", key)) or 0 for key in ("minSize", "maxSize", "cloudProviderTarget")]
    states = (value_at(entry, (key, "status")) for key in ("health", "scaleUp"))
    cause = value_at(entry, ("scaleUp", "backoffInfo", "errorMessage")) or value_at(
        entry, ("scaleUp", "backoffInfo", "errorCode")
    )
    return _group(value_at(entry, ("name",)), numbers, next(states), next(states), cause)


def _from_text(name: str, block: str) -> AutoscalerNodeGroup:
    def after(words: str) -> str | None:
        found = re.search(rf"\b{words}(\w+)", block)
        return found[1] if found else None

    numbers: list[object] = [after(f"{key}=") for key in ("minSize", "maxSize", "cloudProviderTarget")]
    return _group(name, numbers, after("Health: +"), after("ScaleUp: +"), None)
