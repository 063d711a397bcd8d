"""An agent: the pod that it makes for a node, the pods that it has, and the nodes that it leaves out on purpose."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import ValidationError
from msgspec.structs import replace

from unpend.agents import setting_fields
from unpend.agents.operator_config import AgentConfiguration
from unpend.agents.operators import Operator
from unpend.catalog.operator_profiles import AgentSpec, OperatorSetting
from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import split_image
from unpend.cluster.node_sets import NodeSet
from unpend.diagnosis.starting import deleted
from unpend.diagnosis.targets import QueryTarget
from unpend.model.documents import from_document, to_document
from unpend.model.meta import ObjectMeta
from unpend.model.objects.nodes import HOSTNAME_LABEL
from unpend.model.objects.pods import Pod, PodSpec
from unpend.model.objects.workloads import DaemonSet, Job, PodController
from unpend.model.patches import value_at
from unpend.simulation.admission.pods import DEFAULT_TOLERATIONS
from unpend.simulation.controllers import daemon_sets, pod_templates
from unpend.simulation.fix_target import FixTarget, RawObject
from unpend.simulation.kubelet import MIRROR_POD_ANNOTATION
from unpend.simulation.pinning import pinned_node_of


class Agent:
    """`unit` holds the template. Its pods are judged before they are pinned, so on all nodes at once."""

    name: str
    # What a person may call it.
    aliases: set[str]
    # Whether its pods are created with nodeName.
    bypasses_scheduler: bool
    pods: list[Pod]
    fix_target: FixTarget

    def __init__(self, cluster: Cluster, namespace: str, kind: str) -> None:
        self.cluster, self.namespace, self.kind = cluster, namespace, kind

    def build_pod(self, template: RawObject) -> Pod:
        """Raises RefusedError."""
        return pod_templates.build_pod_from_template(
            self.cluster, template, self.namespace, "new", next(iter(self.pods), None)
        )

    def build_unadmitted_pod(self) -> Pod:
        """Which nodes it is meant for can be told even if the API server refuses its pods."""
        with suppress(ValidationError):
            return Pod(
                ObjectMeta(self.name, self.namespace),
                spec=from_document(self.fix_target.template.get("spec") or {}, PodSpec),
            )
        return Pod(ObjectMeta(self.name, self.namespace))

    def list_exclusions(self, _pod: Pod) -> Iterator[tuple[NodeSet, str]]:
        """The nodes that its own rules leave out, each set with the reason."""
        return iter(())

    @property
    def owner(self) -> PodController | Pod:
        """What the user installed."""
        return self.fix_target.subject

    def matches_target(self, target: QueryTarget) -> bool:
        by_alias = target.name in self.aliases and target.kind in ("Pod", self.owner.kind)
        return (target._replace(kind=None) if by_alias else target).includes(self.cluster, self.owner)


def intended_node_of(pod: Pod) -> str:
    return pod.spec.node_name or pinned_node_of(pod) or ""


class DaemonSetAgent(Agent):
    def __init__(self, cluster: Cluster, subject: DaemonSet) -> None:
        super().__init__(cluster, subject.namespace, subject.kind)
        self.name, self.aliases, self.fix_target = subject.name, {subject.name}, FixTarget(cluster, subject)
        self.pods = list(cluster.pods_of(subject))
        self.bypasses_scheduler = False

    def build_pod(self, template: RawObject) -> Pod:
        plain, drifted = super().build_pod(template), self.fix_target.build_pod(self.cluster, template)
        # What the present pods have and the template lacks includes their pins, and an older template's tolerations.
        affinity = replace(drifted.spec.affinity, node_affinity=plain.spec.affinity.node_affinity)
        written = from_document(template.get("spec") or {}, PodSpec)
        spec = replace(
            drifted.spec, affinity=affinity, tolerations=plain.spec.tolerations, node_selector=written.node_selector
        )
        return daemon_sets.with_daemon_tolerations(Pod(drifted.metadata, spec=spec))

    def list_exclusions(self, pod: Pod) -> Iterator[tuple[NodeSet, str]]:
        yield self.cluster.nodes.all & ~daemon_sets.find_selected_nodes(pod, self.cluster.nodes), "its own selector"


class SinglePodAgent(Agent):
    """A single pod with nodeName, as an agent for that one node."""

    def __init__(self, unit: FixTarget, pod: Pod) -> None:
        super().__init__(unit.cluster, pod.namespace, unit.subject.kind)
        self.name, self.aliases, self.fix_target, self.pods = unit.subject.name, set(), unit, [pod]
        self.bypasses_scheduler = True

    @staticmethod
    def can_represent(unit: FixTarget) -> bool:
        subject = unit.subject
        single = isinstance(subject, Pod) or max(subject.spec.replicas, subject.spec.parallelism) == 1
        named = value_at(unit.template, ("spec", "nodeName"))
        return bool(
            single
            and named
            and not isinstance(subject, DaemonSet)
            and not unit.missing_owner
            and MIRROR_POD_ANNOTATION not in subject.metadata.annotations
        )

    def list_exclusions(self, pod: Pod) -> Iterator[tuple[NodeSet, str]]:
        yield self.cluster.nodes.all & ~self.cluster.nodes.named(pod.spec.node_name), "its nodeName"


class OperatorAgent(Agent):
    def __init__(
        self, operator: Operator, role: AgentSpec, *, carried: dict[OperatorSetting, Any] | None = None
    ) -> None:
        """With `carried`, it is the agent after an upgrade, which has those settings and no others."""
        super().__init__(operator.cluster, operator.namespace, role.kind)
        self.operator, self.agent_spec, self.configuration = operator, role, AgentConfiguration(operator, role, carried)
        self.name = f"{operator.profile.product}-{role.name}"
        self.aliases = {self.name, role.name, operator.profile.product, operator.workload.name}
        self.bypasses_scheduler = role.placement == "nodeName"
        self.pods = [pod for pod in self.cluster.cached(_labelled, role) if self.is_creator_of(pod)]
        # A setting outranks what its pods show, and that outranks the profile.
        spec = from_document(self.configuration.apply_to_pod_spec(self._shown() or role.spec), PodSpec)
        self.fix_target = FixTarget(
            self.cluster, Pod(ObjectMeta(self.name, self.namespace, labels=self.pod_labels), spec=spec)
        )

    def is_creator_of(self, pod: Pod) -> bool:
        if pod.namespace != self.namespace and not self.agent_spec.any_namespace:
            return False
        if pod.status.phase == deleted.DELETED_PHASE:
            return bool(self.agent_spec.name_prefix) and pod.name.startswith(self.agent_spec.name_prefix)
        return any(one.items() <= pod.metadata.labels.items() for one in self.agent_spec.labels)

    @property
    def owner(self) -> PodController | Pod:
        return self.operator.workload

    def build_pod_with_settings(self, values: dict[OperatorSetting, Any]) -> Pod:
        spec = self.fix_target.template["spec"]
        for knob, value in values.items():
            spec = setting_fields.with_setting_field(spec, knob, value)
        return self.build_pod(self.fix_target.template | {"spec": spec})

    @cached_property
    def pod_labels(self) -> dict[str, str]:
        in_use = (
            one for one in self.agent_spec.labels for pod in self.pods if one.items() <= pod.metadata.labels.items()
        )
        return next(in_use, self.agent_spec.labels[0])

    def setting_value(self, knob: OperatorSetting | None) -> Any:  # noqa: ANN401
        return self.configuration.value_or_default(knob)

    @property
    def enabled(self) -> bool:
        return not setting_fields.is_switched_off(self.setting_value(self.agent_spec.find_setting("enabled")))

    def _shown(self) -> RawObject | None:
        """Its newest pod, less what pins it and what the API server added."""
        current = (pod for pod in self.pods if not self.agent_spec.tagged_like_operator or self._has_its_tag(pod))
        newest = max(current, key=lambda pod: str(pod.metadata.creation_timestamp), default=None)
        if newest is None or self.configuration.settings_after_upgrade is not None or not newest.spec.containers:
            return None
        spec = replace(
            newest.spec,
            node_name="",
            node_selector={key: value for key, value in newest.spec.node_selector.items() if key != HOSTNAME_LABEL},
            tolerations=tuple(one for one in newest.spec.tolerations if one not in DEFAULT_TOLERATIONS),
        )
        return dict(to_document(Pod(newest.metadata, spec=spec))["spec"])

    def _has_its_tag(self, pod: Pod) -> bool:
        return any(split_image(one.image)[1] == self.operator.version for one in pod.spec.containers[:1])

    def list_exclusions(self, _pod: Pod) -> Iterator[tuple[NodeSet, str]]:
        return self.configuration.list_exclusions()

    def list_jobs(self) -> list[Job]:
        owners = {(pod.namespace, pod.controller.name) for pod in self.pods if pod.controller}
        return [job for job in self.cluster.all(Job) if (job.namespace, job.name) in owners]

    def simulate_upgrade(self) -> "OperatorAgent | None":
        upgrade = self.agent_spec.upgrade
        later = (
            [one for one in self.operator.list_agent_specs(upgrade.to) if one.name == self.agent_spec.name]
            if upgrade
            else []
        )
        return (
            OperatorAgent(self.operator, later[0], carried=self.configuration.find_settings_kept_by(later[0]))
            if later
            else None
        )

    @property
    def settings_after_upgrade(self) -> dict[OperatorSetting, Any]:
        return self.configuration.settings_after_upgrade or {}


def _labelled(cluster: Cluster, role: AgentSpec) -> list[Pod]:
    keys = {next(iter(labels)) for labels in role.labels}
    return [pod for pod in cluster.pods if not keys.isdisjoint(pod.metadata.labels)]


def list_operator_agents(operators: list[Operator]) -> list[OperatorAgent]:
    return [OperatorAgent(operator, role) for operator in operators for role in operator.list_agent_specs()]
