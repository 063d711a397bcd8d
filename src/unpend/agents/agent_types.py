"""The kinds of agent. Each knows the pod that it makes, the pods that it has, and the nodes that it leaves out."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import ValidationError
from msgspec.structs import replace

from unpend.agents.operator_config import AgentConfiguration, Exclusion
from unpend.agents.operators import Operator
from unpend.agents.setting_fields import SettingValues, is_switched_off, with_setting_fields
from unpend.catalog.operators.operator_profiles import AgentSpec, OperatorSetting
from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import split_image
from unpend.diagnosis.starting.deleted import DELETED_PHASE
from unpend.diagnosis.targets import QueryTarget
from unpend.model.documents import from_document, to_document
from unpend.model.meta import ObjectMeta
from unpend.model.objects.nodes import HOSTNAME_LABEL
from unpend.model.objects.pods import Pod, PodSpec
from unpend.model.objects.workloads import DaemonSet, Job, PodController
from unpend.model.patches import value_at
from unpend.simulation.admission.pods import DEFAULT_TOLERATIONS
from unpend.simulation.controllers import daemon_sets, pod_templates
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.simulation.controllers.revisions import SIMULATED_HASH
from unpend.simulation.kubelet import MIRROR_POD_ANNOTATION
from unpend.simulation.pinning import pinned_node_of


class Agent:
    """Something that wants a pod on each of some nodes. Its pod is judged before it is pinned, so on all at once."""

    name: str
    # What a person may call it.
    aliases: set[str]
    # Whether its pods are created with nodeName.
    bypasses_scheduler: bool
    pods: list[Pod]
    # It holds the pod template.
    fix_target: FixTarget

    def __init__(self, cluster: Cluster, namespace: str, kind: str) -> None:
        self.cluster = cluster
        self.namespace = namespace
        self.kind = kind

    @property
    def owner(self) -> PodController | Pod:
        """What the user installed."""
        return self.fix_target.subject

    def build_pod(self, template: RawObject) -> Pod:
        """The pod as the API server would admit it. Raises AdmissionError."""
        example = self.pods[0] if self.pods else None
        return pod_templates.build_pod_from_template(self.cluster, template, self.namespace, SIMULATED_HASH, example)

    def build_unadmitted_pod(self) -> Pod:
        """The pod as it is written, which tells what nodes it is meant for even if the API server refuses it."""
        metadata = ObjectMeta(self.name, self.namespace)
        try:
            return Pod(metadata, spec=from_document(self.fix_target.template.get("spec") or {}, PodSpec))
        except ValidationError:
            return Pod(metadata)

    def list_exclusions(self, _pod: Pod) -> Iterator[Exclusion]:
        """Yields the nodes that its own rules leave out."""
        return iter(())

    def matches_target(self, target: QueryTarget) -> bool:
        """Whether a question is about this agent, by its owner or by one of its aliases."""
        if target.name in self.aliases and target.kind in ("Pod", self.owner.kind):
            target = target._replace(kind=None)
        return target.includes(self.cluster, self.owner)


def intended_node_of(pod: Pod) -> str:
    """The node that a pod is on or is pinned to. Empty if there is none."""
    return pod.spec.node_name or pinned_node_of(pod) or ""


class DaemonSetAgent(Agent):
    """A DaemonSet."""

    def __init__(self, cluster: Cluster, daemon_set: DaemonSet) -> None:
        super().__init__(cluster, daemon_set.namespace, daemon_set.kind)
        self.name = daemon_set.name
        self.aliases = {daemon_set.name}
        self.bypasses_scheduler = False
        self.pods = list(cluster.pods_of(daemon_set))
        self.fix_target = FixTarget(cluster, daemon_set)

    def build_pod(self, template: RawObject) -> Pod:
        """Adds what the present pods have and the template lacks, such as a sidecar, but not where they may go.

        That would include their pins, and the tolerations of an older template.
        """
        from_template = super().build_pod(template)
        like_present = self.fix_target.build_pod(self.cluster, template)
        spec = replace(
            like_present.spec,
            affinity=replace(like_present.spec.affinity, node_affinity=from_template.spec.affinity.node_affinity),
            tolerations=from_template.spec.tolerations,
            node_selector=from_template.spec.node_selector,
        )
        return daemon_sets.with_daemon_tolerations(Pod(like_present.metadata, spec=spec))

    def list_exclusions(self, pod: Pod) -> Iterator[Exclusion]:
        """A selector that admission adds excludes no node: the controller makes a pod for it, which then waits."""
        nodes = self.cluster.nodes
        with suppress(ValidationError):
            pod = pod_templates.as_seen_by_daemon_set(self.cluster, pod, self.fix_target.template)
        yield Exclusion(nodes.all & ~daemon_sets.find_selected_nodes(pod, nodes), "its own selector")


class SinglePodAgent(Agent):
    """A single pod with nodeName, as an agent for that one node."""

    def __init__(self, target: FixTarget, pod: Pod) -> None:
        super().__init__(target.cluster, pod.namespace, target.subject.kind)
        self.name = target.subject.name
        self.aliases = set()
        self.bypasses_scheduler = True
        self.pods = [pod]
        self.fix_target = target

    @staticmethod
    def can_represent(target: FixTarget) -> bool:
        """Whether the workload has one pod, with a nodeName in a template that the user can change."""
        subject = target.subject
        if isinstance(subject, DaemonSet) or target.missing_owner:
            return False
        if MIRROR_POD_ANNOTATION in subject.metadata.annotations:
            return False
        has_one_pod = isinstance(subject, Pod) or max(subject.spec.replicas, subject.spec.parallelism) == 1
        return has_one_pod and bool(value_at(target.template, ("spec", "nodeName")))

    def list_exclusions(self, pod: Pod) -> Iterator[Exclusion]:
        nodes = self.cluster.nodes
        yield Exclusion(nodes.all & ~nodes.named(pod.spec.node_name), "its nodeName")


class OperatorAgent(Agent):
    """One kind of pod that an operator makes. It has no template in the cluster, so one is put together."""

    def __init__(
        self, operator: Operator, agent_spec: AgentSpec, *, settings_after_upgrade: SettingValues | None = None
    ) -> None:
        """With `settings_after_upgrade`, it is the agent after an upgrade, which has those settings and no others."""
        super().__init__(operator.cluster, operator.namespace, agent_spec.kind)
        self.operator = operator
        self.agent_spec = agent_spec
        self.configuration = AgentConfiguration(operator, agent_spec, settings_after_upgrade)
        self.name = f"{operator.profile.product}-{agent_spec.name}"
        self.aliases = {self.name, agent_spec.name, operator.profile.product, operator.workload.name}
        self.bypasses_scheduler = agent_spec.placement == "nodeName"
        self.pods = [pod for pod in self.cluster.cached(_list_labelled_pods, agent_spec) if self.is_creator_of(pod)]
        # A setting outranks what its pods show, and that outranks the profile.
        spec = self.configuration.apply_to_pod_spec(self._read_newest_pod_spec() or agent_spec.spec)
        metadata = ObjectMeta(self.name, self.namespace, labels=self.pod_labels)
        self.fix_target = FixTarget(self.cluster, Pod(metadata, spec=from_document(spec, PodSpec)))

    @property
    def owner(self) -> PodController | Pod:
        return self.operator.workload

    @property
    def enabled(self) -> bool:
        return not is_switched_off(self.setting_value(self.agent_spec.find_setting("enabled")))

    @cached_property
    def pod_labels(self) -> dict[str, str]:
        """The first of the profile's sets of labels that one of its pods has, or else the very first."""
        for labels in self.agent_spec.labels:
            if any(_has_labels(pod, labels) for pod in self.pods):
                return labels
        return self.agent_spec.labels[0]

    @property
    def settings_after_upgrade(self) -> SettingValues:
        return self.configuration.settings_after_upgrade or {}

    def setting_value(self, setting: OperatorSetting | None) -> Any:  # noqa: ANN401
        return self.configuration.value_or_default(setting)

    def is_creator_of(self, pod: Pod) -> bool:
        if pod.namespace != self.namespace and not self.agent_spec.any_namespace:
            return False
        if pod.status.phase == DELETED_PHASE:
            # It is known only from events, which do not tell its labels.
            return bool(self.agent_spec.name_prefix) and pod.name.startswith(self.agent_spec.name_prefix)
        return any(_has_labels(pod, labels) for labels in self.agent_spec.labels)

    def build_pod_with_settings(self, values: SettingValues) -> Pod:
        template = self.fix_target.template
        return self.build_pod(template | {"spec": with_setting_fields(template["spec"], values)})

    def list_exclusions(self, _pod: Pod) -> Iterator[Exclusion]:
        return self.configuration.list_exclusions()

    def list_jobs(self) -> list[Job]:
        """The Jobs that its pods belong to."""
        owners = {self.cluster.find_owner(pod.controller, pod.namespace) for pod in self.pods if pod.controller}
        return [job for job in self.cluster.all(Job) if job in owners]

    def simulate_upgrade(self) -> "OperatorAgent | None":
        """The same agent in the version that its profile recommends. None if it recommends none."""
        upgrade = self.agent_spec.upgrade
        if upgrade is None:
            return None
        for later_spec in self.operator.list_agent_specs(upgrade.to):
            if later_spec.name == self.agent_spec.name:
                kept = self.configuration.find_settings_kept_by(later_spec)
                return OperatorAgent(self.operator, later_spec, settings_after_upgrade=kept)
        return None

    def _read_newest_pod_spec(self) -> RawObject | None:
        """The spec of its newest pod, less what pins it and what the API server added."""
        if self.configuration.settings_after_upgrade is not None:
            return None
        current_pods = filter(self._is_of_installed_version, self.pods)
        newest = max(current_pods, key=lambda pod: str(pod.metadata.creation_timestamp), default=None)
        if newest is None or not newest.spec.containers:
            return None
        spec = replace(
            newest.spec,
            node_name="",
            node_selector={key: value for key, value in newest.spec.node_selector.items() if key != HOSTNAME_LABEL},
            tolerations=tuple(
                toleration for toleration in newest.spec.tolerations if toleration not in DEFAULT_TOLERATIONS
            ),
        )
        return dict(to_document(Pod(newest.metadata, spec=spec))["spec"])

    def _is_of_installed_version(self, pod: Pod) -> bool:
        if not self.agent_spec.tagged_like_operator:
            return True
        return bool(pod.spec.containers) and split_image(pod.spec.containers[0].image)[1] == self.operator.version


def list_operator_agents(operators: list[Operator]) -> list[OperatorAgent]:
    return [OperatorAgent(operator, agent_spec) for operator in operators for agent_spec in operator.list_agent_specs()]


def _has_labels(pod: Pod, labels: dict[str, str]) -> bool:
    return labels.items() <= pod.metadata.labels.items()


def _list_labelled_pods(cluster: Cluster, agent_spec: AgentSpec) -> list[Pod]:
    """A quick first pass over all pods: those that have the first key of one of the agent's sets of labels."""
    keys = {next(iter(labels)) for labels in agent_spec.labels}
    return [pod for pod in cluster.pods if not keys.isdisjoint(pod.metadata.labels)]
