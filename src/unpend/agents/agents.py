"""An agent: the pod that it makes for a node, the pods that it has, and the nodes that it leaves out on purpose."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import ValidationError
from msgspec.structs import replace

from unpend.admission import daemons, templates
from unpend.admission.kubelet import MIRROR
from unpend.admission.pods import GRACES
from unpend.agents import knobs
from unpend.agents.configuration import Configuration
from unpend.agents.operators import Operator
from unpend.diagnosis import vanished
from unpend.diagnosis.intent import pinned_to
from unpend.diagnosis.targets import Target
from unpend.fixes.units import Document, Unit
from unpend.model.agent_profiles import Knob, Role
from unpend.model.cluster import Cluster
from unpend.model.containers import name_and_tag
from unpend.model.documents import document_of, typed
from unpend.model.meta import Metadata
from unpend.model.node_sets import NodeSet
from unpend.model.nodes import HOSTNAME
from unpend.model.patches import value_at
from unpend.model.pods import Pod, PodSpec
from unpend.model.workloads import DaemonSet, Job, Workload


class Agent:
    """`unit` holds the template. Its pods are judged before they are pinned, so on all nodes at once."""

    name: str
    # What a person may call it.
    aliases: set[str]
    # Whether its pods are created with nodeName.
    bypasses_scheduler: bool
    pods: list[Pod]
    unit: Unit

    def __init__(self, cluster: Cluster, namespace: str, kind: str) -> None:
        self.cluster, self.namespace, self.kind = cluster, namespace, kind

    def pod(self, template: Document) -> Pod:
        """Raises RefusedError."""
        return templates.pod_from(self.cluster, template, self.namespace, "new", next(iter(self.pods), None))

    def as_written(self) -> Pod:
        """Which nodes it is meant for can be told even if the API server refuses its pods."""
        with suppress(ValidationError):
            return Pod(Metadata(self.name, self.namespace), spec=typed(self.unit.template.get("spec") or {}, PodSpec))
        return Pod(Metadata(self.name, self.namespace))

    def omissions(self, _pod: Pod) -> Iterator[tuple[NodeSet, str]]:
        """The nodes that its own rules leave out, each set with the reason."""
        return iter(())

    @property
    def owner(self) -> Workload | Pod:
        """What the user installed."""
        return self.unit.subject

    def is_among(self, target: Target) -> bool:
        by_alias = target.name in self.aliases and target.kind in ("Pod", self.owner.kind)
        return (target._replace(kind=None) if by_alias else target).covers(self.cluster, self.owner)


def node_of(pod: Pod) -> str:
    return pod.spec.node_name or pinned_to(pod) or ""


class Daemon(Agent):
    def __init__(self, cluster: Cluster, subject: DaemonSet) -> None:
        super().__init__(cluster, subject.namespace, subject.kind)
        self.name, self.aliases, self.unit = subject.name, {subject.name}, Unit(cluster, subject)
        self.pods = list(cluster.pods_of(subject.namespace, subject.kind, subject.name))
        self.bypasses_scheduler = False

    def pod(self, template: Document) -> Pod:
        plain, drifted = super().pod(template), self.unit.pod_from(self.cluster, template)
        # What the present pods have and the template lacks includes their pins, and an older template's tolerations.
        affinity = replace(drifted.spec.affinity, node_affinity=plain.spec.affinity.node_affinity)
        written = typed(template.get("spec") or {}, PodSpec)
        spec = replace(
            drifted.spec, affinity=affinity, tolerations=plain.spec.tolerations, node_selector=written.node_selector
        )
        return daemons.with_tolerations(Pod(drifted.metadata, spec=spec))

    def omissions(self, pod: Pod) -> Iterator[tuple[NodeSet, str]]:
        yield self.cluster.nodes.all & ~daemons.aimed_at(pod, self.cluster.nodes), "its own selector"


class Bare(Agent):
    """A single pod with nodeName, as an agent for that one node."""

    def __init__(self, unit: Unit, pod: Pod) -> None:
        super().__init__(unit.cluster, pod.namespace, unit.subject.kind)
        self.name, self.aliases, self.unit, self.pods = unit.subject.name, set(), unit, [pod]
        self.bypasses_scheduler = True

    @staticmethod
    def suits(unit: Unit) -> bool:
        subject = unit.subject
        single = isinstance(subject, Pod) or max(subject.spec.replicas, subject.spec.parallelism) == 1
        named = value_at(unit.template, ("spec", "nodeName"))
        return bool(
            single
            and named
            and not isinstance(subject, DaemonSet)
            and not unit.missing_owner
            and MIRROR not in subject.metadata.annotations
        )

    def omissions(self, pod: Pod) -> Iterator[tuple[NodeSet, str]]:
        yield self.cluster.nodes.all & ~self.cluster.nodes.named(pod.spec.node_name), "its nodeName"


class Profiled(Agent):
    def __init__(self, operator: Operator, role: Role, *, carried: dict[Knob, Any] | None = None) -> None:
        """With `carried`, it is the agent after an upgrade, which has those settings and no others."""
        super().__init__(operator.cluster, operator.namespace, role.kind)
        self.operator, self.role, self.configuration = operator, role, Configuration(operator, role, carried)
        self.name = f"{operator.profile.product}-{role.name}"
        self.aliases = {self.name, role.name, operator.profile.product, operator.subject.name}
        self.bypasses_scheduler = role.placement == "nodeName"
        self.pods = [pod for pod in self.cluster.derived(_labelled, role) if self.makes(pod)]
        # A setting outranks what its pods show, and that outranks the profile.
        spec = typed(self.configuration.laid_over(self._shown() or role.spec), PodSpec)
        self.unit = Unit(self.cluster, Pod(Metadata(self.name, self.namespace, labels=self.labels), spec=spec))

    def makes(self, pod: Pod) -> bool:
        if pod.namespace != self.namespace and not self.role.any_namespace:
            return False
        if pod.status.phase == vanished.GONE:
            return bool(self.role.name_prefix) and pod.name.startswith(self.role.name_prefix)
        return any(one.items() <= pod.metadata.labels.items() for one in self.role.labels)

    @property
    def owner(self) -> Workload | Pod:
        return self.operator.subject

    def pod_with(self, values: dict[Knob, Any]) -> Pod:
        spec = self.unit.template["spec"]
        for knob, value in values.items():
            spec = knobs.written(spec, knob, value)
        return self.pod(self.unit.template | {"spec": spec})

    @cached_property
    def labels(self) -> dict[str, str]:
        in_use = (one for one in self.role.labels for pod in self.pods if one.items() <= pod.metadata.labels.items())
        return next(in_use, self.role.labels[0])

    def setting(self, knob: Knob | None) -> Any:  # noqa: ANN401
        return self.configuration.value(knob)

    @property
    def enabled(self) -> bool:
        return not knobs.is_off(self.setting(self.role.knob("enabled")))

    def _shown(self) -> Document | None:
        """Its newest pod, less what pins it and what the API server added."""
        current = (pod for pod in self.pods if not self.role.tagged_like_operator or self._has_its_tag(pod))
        newest = max(current, key=lambda pod: str(pod.metadata.creation_timestamp), default=None)
        if newest is None or self.configuration.carried is not None or not newest.spec.containers:
            return None
        spec = replace(
            newest.spec,
            node_name="",
            node_selector={key: value for key, value in newest.spec.node_selector.items() if key != HOSTNAME},
            tolerations=tuple(one for one in newest.spec.tolerations if one not in GRACES),
        )
        return dict(document_of(Pod(newest.metadata, spec=spec))["spec"])

    def _has_its_tag(self, pod: Pod) -> bool:
        return any(name_and_tag(one.image)[1] == self.operator.version for one in pod.spec.containers[:1])

    def omissions(self, _pod: Pod) -> Iterator[tuple[NodeSet, str]]:
        return self.configuration.omissions()

    def jobs(self) -> list[Job]:
        owners = {(pod.namespace, pod.controller.name) for pod in self.pods if pod.controller}
        return [job for job in self.cluster.all(Job) if (job.namespace, job.name) in owners]

    def upgraded(self) -> "Profiled | None":
        upgrade = self.role.upgrade
        later = [one for one in self.operator.roles(upgrade.to) if one.name == self.role.name] if upgrade else []
        return Profiled(self.operator, later[0], carried=self.configuration.kept_by(later[0])) if later else None

    @property
    def carried(self) -> dict[Knob, Any]:
        return self.configuration.carried or {}


def _labelled(cluster: Cluster, role: Role) -> list[Pod]:
    keys = {next(iter(labels)) for labels in role.labels}
    return [pod for pod in cluster.pods if not keys.isdisjoint(pod.metadata.labels)]


def profiled(operators: list[Operator]) -> list[Profiled]:
    return [Profiled(operator, role) for operator in operators for role in operator.roles()]
