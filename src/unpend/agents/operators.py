"""Finds the operators that profiles describe, and reads their settings."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec

from unpend.catalog.operators.operator_profiles import (
    AgentSpec,
    OperatorProfile,
    OperatorSetting,
    parse_product_version,
)
from unpend.catalog.platforms import find_service_proxy
from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import find_pods_by_image, read_flag_values, split_image
from unpend.model.documents import to_document
from unpend.model.kinds import kind_of_owner
from unpend.model.meta import ApiObject, ConfigMap
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Deployment, PodController, StatefulSet
from unpend.model.patches import value_at

# Parses the YAML or JSON in a ConfigMap's value. It is passed in, since only `sources` may read such formats.
SettingParser = Callable[[str], object]
# The value of a setting of which the cluster, as it was read, says nothing.
UNREAD = msgspec.UNSET
_STRUCTURED_FIELDS = ("tolerations", "nodeSelector", "affinity", "filterSelectors")


class Operator:
    """One installation of a product that a profile describes."""

    def __init__(
        self, cluster: Cluster, profile: OperatorProfile, workload: PodController | Pod, parse: SettingParser
    ) -> None:
        self.cluster = cluster
        self.profile = profile
        self.workload = workload
        self.namespace = workload.namespace
        self.pod_spec = _read_pod_spec(workload)
        self._container = _find_container(self.pod_spec, profile.images)
        self._parse = parse

    def __str__(self) -> str:
        return f"{self.profile.product} {self.version.removeprefix('v')}".strip()

    @cached_property
    def version(self) -> str:
        """From its image's tag, or else from a label. Empty if it is not known."""
        _, tag = split_image(self._container["image"])
        label = self.workload.metadata.labels.get("app.kubernetes.io/version", "")
        return next(filter(parse_product_version, (tag, label)), "")

    @property
    def is_scaled_to_zero(self) -> bool:
        return isinstance(self.workload, PodController) and self.workload.spec.replicas == 0

    def list_agent_specs(self, version: str | None = None) -> list[AgentSpec]:
        """The kinds of pod that it makes in that version, which is by default the installed one."""
        parsed_version = parse_product_version(version or self.version)
        return [agent_spec for agent_spec in self.profile.agents if agent_spec.applies_to_version(parsed_version)]

    @property
    def config_maps(self) -> set[tuple[str, str]]:
        """The namespace and name of each ConfigMap that holds its settings."""
        settings = (setting for agent_spec in self.list_agent_specs() for setting in agent_spec.settings)
        return {(self.namespace, setting.config_map) for setting in settings if setting.config_map}

    def read_setting(self, setting: OperatorSetting) -> Any:  # noqa: ANN401
        """None if it is not set, and UNREAD if there is no telling."""
        if setting.flag:
            return self._read_flag(setting)
        config_map = self.cluster.get(ConfigMap, setting.config_map, self.namespace)
        if config_map is None:
            return UNREAD
        text = config_map.data.get(setting.key)
        if not isinstance(text, str) or not _is_structured(setting):
            return text
        path = tuple(filter(None, setting.path.split(".")))
        return value_at(self.cluster.cached(_parse_text, self._parse, text), path)

    def is_malformed(self, setting: OperatorSetting) -> bool:
        """Whether the key that should hold it as YAML or JSON holds something else."""
        config_map = self.cluster.get(ConfigMap, setting.config_map, self.namespace)
        if config_map is None or not _is_structured(setting):
            return False
        text = config_map.data.get(setting.key)
        if not isinstance(text, str) or text.strip() in ("", "null"):
            return False
        return not isinstance(self.cluster.cached(_parse_text, self._parse, text), (dict, list))

    def _read_flag(self, setting: OperatorSetting) -> Any:  # noqa: ANN401
        if not isinstance(self.workload, PodController):
            return UNREAD
        values = read_flag_values(self._container, setting.flag)
        if not values:
            return None
        return values if setting.field == "filterSelectors" else values[-1]


def may_come_from_resource(cluster: Cluster, subject: ApiObject, profiles: Sequence[OperatorProfile]) -> bool:
    """Whether a custom resource owns it, or one of its labels may name the resource from which it is made."""
    owner = cluster.top_owner_of(subject)
    if (owner and not kind_of_owner(owner)) or find_service_proxy(subject.metadata.labels):
        return True
    return any(spec.name_label for profile in profiles for spec in profile.resources)


def find_operators(cluster: Cluster, profiles: Sequence[OperatorProfile], parse: SettingParser) -> list[Operator]:
    """Finds one operator for each product and namespace. A pod stands in for a workload that was not read."""
    operators: dict[tuple[str, str], Operator] = {}
    for profile in profiles:
        for workload in _list_candidates(cluster, profile.images):
            key = profile.product, workload.namespace
            if key not in operators and _find_container(_read_pod_spec(workload), profile.images):
                operators[key] = Operator(cluster, profile, workload, parse)
    return list(operators.values())


def _list_candidates(cluster: Cluster, images: Sequence[str]) -> Iterator[PodController | Pod]:
    for workload in (*cluster.all(Deployment), *cluster.all(StatefulSet)):
        # Searching the template's raw JSON is far quicker than decoding it.
        if any(image.encode() in bytes(workload.spec.template) for image in images):
            yield workload
    yield from (pod for pod in find_pods_by_image(cluster, images) if not _has_known_workload(cluster, pod))


def _has_known_workload(cluster: Cluster, pod: Pod) -> bool:
    return any(
        owner.kind in ("Deployment", "StatefulSet") and cluster.find_owner(owner, pod.namespace)
        for owner in cluster.owner_chain_of(pod)
    )


def _read_pod_spec(workload: PodController | Pod) -> dict[str, Any]:
    document = to_document(workload)
    return value_at(document, ("spec", "template", "spec")) or document.get("spec") or {}


def _find_container(pod_spec: dict[str, Any], images: Sequence[str]) -> dict[str, Any]:
    """The first container that runs one of the images. Empty if there is none."""
    for container in pod_spec.get("containers") or ():
        if isinstance(container, dict) and split_image(str(container.get("image")))[0] in images:
            return container
    return {}


def _is_structured(setting: OperatorSetting) -> bool:
    """Whether its key in the ConfigMap holds YAML or JSON, and not plain text."""
    return bool(setting.path) or setting.field in _STRUCTURED_FIELDS


def _parse_text(_cluster: Cluster, parse: SettingParser, text: str) -> object:
    return parse(text)
