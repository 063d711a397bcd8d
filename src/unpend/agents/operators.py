"""Finds the operators that profiles describe, and reads their settings."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec

from unpend.catalog.operator_profiles import AgentSpec, OperatorProfile, OperatorSetting, parse_product_version
from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import find_pods_by_image, read_flag_values, split_image
from unpend.model.documents import to_document
from unpend.model.meta import ApiObject, ConfigMap
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Deployment, PodController, StatefulSet
from unpend.model.patches import value_at

SettingParser = Callable[[str], object]
# A setting of which the cluster, as it was read, says nothing.
UNREAD = msgspec.UNSET
_STRUCTURED = ("tolerations", "nodeSelector", "affinity", "filterSelectors")


class Operator:
    def __init__(
        self, cluster: Cluster, profile: OperatorProfile, subject: PodController | Pod, parse: SettingParser
    ) -> None:
        self.cluster, self.profile, self.workload, self._parse = cluster, profile, subject, parse
        self.namespace = subject.namespace
        document = to_document(subject)
        self.pod_spec: dict[str, Any] = value_at(document, ("spec", "template", "spec")) or document.get("spec") or {}
        written = (one for one in self.pod_spec.get("containers") or () if isinstance(one, dict))
        self._container = next((one for one in written if split_image(str(one.get("image")))[0] in profile.images), {})

    def __bool__(self) -> bool:
        return bool(self._container)

    def __str__(self) -> str:
        return f"{self.profile.product} {self.version.removeprefix('v')}".strip()

    @cached_property
    def version(self) -> str:
        """Empty if it is not known."""
        written = (
            split_image(self._container["image"])[1],
            self.workload.metadata.labels.get("app.kubernetes.io/version", ""),
        )
        return next(filter(parse_product_version, written), "")

    def list_agent_specs(self, version: str | None = None) -> list[AgentSpec]:
        return [
            role
            for role in self.profile.agents
            if role.applies_to_version(parse_product_version(version or self.version))
        ]

    @property
    def config_maps(self) -> set[tuple[str, str]]:
        return {
            (self.namespace, knob.config_map)
            for role in self.list_agent_specs()
            for knob in role.settings
            if knob.config_map
        }

    def read_setting(self, knob: OperatorSetting) -> Any:  # noqa: ANN401
        """None if it is not set, and UNSEEN if there is no telling."""
        if knob.flag:
            return self._flag(knob)
        held = self.cluster.get(ConfigMap, knob.config_map, self.namespace)
        if held is None:
            return UNREAD
        text = held.data.get(knob.key)
        if not isinstance(text, str) or not (knob.path or knob.field in _STRUCTURED):
            return text
        return value_at(self.cluster.cached(_parsed, self._parse, text), tuple(filter(None, knob.path.split("."))))

    def is_malformed(self, knob: OperatorSetting) -> bool:
        """Whether the key that should hold it as YAML or JSON holds something else."""
        held = self.cluster.get(ConfigMap, knob.config_map, self.namespace)
        text = held.data.get(knob.key) if held and (knob.path or knob.field in _STRUCTURED) else None
        if not isinstance(text, str) or text.strip() in ("", "null"):
            return False
        return not isinstance(self.cluster.cached(_parsed, self._parse, text), (dict, list))

    @property
    def is_scaled_to_zero(self) -> bool:
        return isinstance(self.workload, PodController) and self.workload.spec.replicas == 0

    def _flag(self, knob: OperatorSetting) -> Any:  # noqa: ANN401
        if not isinstance(self.workload, PodController):
            return UNREAD
        values = read_flag_values(self._container, knob.flag)
        return None if not values else values if knob.field == "filterSelectors" else values[-1]


def _parsed(_cluster: Cluster, parse: SettingParser, text: str) -> object:
    return parse(text)


def find_operators(cluster: Cluster, profiles: Sequence[OperatorProfile], parse: SettingParser) -> list[Operator]:
    """One for each product and namespace. A pod stands in for a workload that was not read."""
    found: dict[tuple[str, str], Operator] = {}
    for profile in profiles:
        for subject in _suspects(cluster, profile.images):
            if (profile.product, subject.namespace) not in found and (
                one := Operator(cluster, profile, subject, parse)
            ):
                found[profile.product, subject.namespace] = one
    return list(found.values())


def _suspects(cluster: Cluster, names: Sequence[str]) -> Iterator[PodController | Pod]:
    for workload in (*cluster.all(Deployment), *cluster.all(StatefulSet)):
        if any(name.encode() in bytes(workload.spec.template) for name in names):
            yield workload
    yield from (pod for pod in find_pods_by_image(cluster, names) if _has_no_known_owner(cluster, pod))


def _has_no_known_owner(cluster: Cluster, pod: ApiObject) -> bool:
    return not any(
        owner.kind in ("Deployment", "StatefulSet") and cluster.find_owner(owner, pod.namespace)
        for owner in cluster.owner_chain_of(pod)
    )
