"""Finds the operators that profiles describe, and reads their settings."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec

from unpend.model.agent_profiles import AgentProfile, Knob, Role, version_of
from unpend.model.cluster import Cluster
from unpend.model.containers import flag_values, name_and_tag, running
from unpend.model.documents import document_of
from unpend.model.meta import ConfigMap, Object
from unpend.model.patches import value_at
from unpend.model.pods import Pod
from unpend.model.workloads import Deployment, StatefulSet, Workload

Parser = Callable[[str], object]
# A setting of which the cluster, as it was read, says nothing.
UNSEEN = msgspec.UNSET
_STRUCTURED = ("tolerations", "nodeSelector", "affinity", "filterSelectors")


class Operator:
    def __init__(self, cluster: Cluster, profile: AgentProfile, subject: Workload | Pod, parse: Parser) -> None:
        self.cluster, self.profile, self.subject, self._parse = cluster, profile, subject, parse
        self.namespace = subject.namespace
        document = document_of(subject)
        self.spec: dict[str, Any] = value_at(document, ("spec", "template", "spec")) or document.get("spec") or {}
        written = (one for one in self.spec.get("containers") or () if isinstance(one, dict))
        self._container = next((one for one in written if name_and_tag(str(one.get("image")))[0] in profile.images), {})

    def __bool__(self) -> bool:
        return bool(self._container)

    def __str__(self) -> str:
        return f"{self.profile.product} {self.version.removeprefix('v')}".strip()

    @cached_property
    def version(self) -> str:
        """Empty if it is not known."""
        written = (
            name_and_tag(self._container["image"])[1],
            self.subject.metadata.labels.get("app.kubernetes.io/version", ""),
        )
        return next(filter(version_of, written), "")

    def roles(self, version: str | None = None) -> list[Role]:
        return [role for role in self.profile.agents if role.holds_for(version_of(version or self.version))]

    @property
    def config_maps(self) -> set[tuple[str, str]]:
        return {(self.namespace, knob.config_map) for role in self.roles() for knob in role.settings if knob.config_map}

    def read(self, knob: Knob) -> Any:  # noqa: ANN401
        """None if it is not set, and UNSEEN if there is no telling."""
        if knob.flag:
            return self._flag(knob)
        held = self.cluster.get(ConfigMap, knob.config_map, self.namespace)
        if held is None:
            return UNSEEN
        text = held.data.get(knob.key)
        if not isinstance(text, str) or not (knob.path or knob.field in _STRUCTURED):
            return text
        return value_at(self.cluster.derived(_parsed, self._parse, text), tuple(filter(None, knob.path.split("."))))

    def is_garbled(self, knob: Knob) -> bool:
        """Whether the key that should hold it as YAML or JSON holds something else."""
        held = self.cluster.get(ConfigMap, knob.config_map, self.namespace)
        text = held.data.get(knob.key) if held and (knob.path or knob.field in _STRUCTURED) else None
        if not isinstance(text, str) or text.strip() in ("", "null"):
            return False
        return not isinstance(self.cluster.derived(_parsed, self._parse, text), (dict, list))

    @property
    def stopped(self) -> bool:
        return isinstance(self.subject, Workload) and self.subject.spec.replicas == 0

    def _flag(self, knob: Knob) -> Any:  # noqa: ANN401
        if not isinstance(self.subject, Workload):
            return UNSEEN
        values = flag_values(self._container, knob.flag)
        return None if not values else values if knob.field == "filterSelectors" else values[-1]


def _parsed(_cluster: Cluster, parse: Parser, text: str) -> object:
    return parse(text)


def find(cluster: Cluster, profiles: Sequence[AgentProfile], parse: Parser) -> list[Operator]:
    """One for each product and namespace. A pod stands in for a workload that was not read."""
    found: dict[tuple[str, str], Operator] = {}
    for profile in profiles:
        for subject in _suspects(cluster, profile.images):
            if (profile.product, subject.namespace) not in found and (
                one := Operator(cluster, profile, subject, parse)
            ):
                found[profile.product, subject.namespace] = one
    return list(found.values())


def _suspects(cluster: Cluster, names: Sequence[str]) -> Iterator[Workload | Pod]:
    for workload in (*cluster.all(Deployment), *cluster.all(StatefulSet)):
        if any(name.encode() in bytes(workload.spec.template) for name in names):
            yield workload
    yield from (pod for pod in running(cluster, names) if _has_no_known_owner(cluster, pod))


def _has_no_known_owner(cluster: Cluster, pod: Object) -> bool:
    return not any(
        owner.kind in ("Deployment", "StatefulSet") and cluster.owner_object(owner, pod.namespace)
        for owner in cluster.owners(pod)
    )
