"""Puts a whole cluster together."""

from datetime import UTC, datetime, timedelta

from conformance.builders.dice import Dice, Topic
from conformance.objects import has_device_claims, make, mark_deleted, minor_of, name_of
from conformance.verdicts.case import Case
from conformance.verdicts.generator import devices, preemption, resources, storage_drivers
from conformance.verdicts.generator.claims import Claims
from conformance.verdicts.generator.node_affinity import add_node_selection
from conformance.verdicts.generator.nodes import draw_nodes
from conformance.verdicts.generator.pod_affinity import add_pod_affinity
from conformance.verdicts.generator.pod_selectors import draw_pod_labels
from conformance.verdicts.generator.ports import add_host_ports
from conformance.verdicts.generator.profiles import SCHEDULER_NAMES, draw_scheduler_config
from conformance.verdicts.generator.spread import add_spread
from conformance.verdicts.generator.taints import add_tolerations
from conformance.verdicts.generator.vocabulary import MISSING_NODE, NAMESPACE_LABELS
from conformance.verdicts.generator.volumes import add_volumes

WAITING_PODS = 30
# The other filters come first and can hide these, so they get a second turn.
LATE_TOPICS = (Topic.SPREAD, Topic.POD_AFFINITY, Topic.PREEMPTION)
FIRST_START = datetime(2025, 1, 1, tzinfo=UTC)


def generate(release: str, seed: str, number: int) -> Case:
    """Draws one cluster. Consecutive numbers take each topic in turn, alone or with others at random."""
    name = f"{release}-seed-{seed}-cluster-{number}"
    dice = Dice(name)
    topics = [topic for topic in (*Topic, *LATE_TOPICS) if topic != Topic.DEVICES or has_device_claims(release)]
    topic = topics[number % len(topics)]
    other_topics = dice.sample(topics, 3 if topic == Topic.PROFILES else dice.weighted({0: 2, 1: 3}))
    dice.focus = frozenset([topic, *other_topics])
    config = draw_scheduler_config(dice) if Topic.PROFILES in dice.focus else None
    return Case(name, release, _ClusterBuilder(dice, release).draw_objects(), config)


class _ClusterBuilder:
    def __init__(self, dice: Dice, release: str):
        self._dice = dice
        self._release = release
        self._nodes = draw_nodes(dice)
        self._node_names = [name_of(node) for node in self._nodes]
        self._claims = Claims(dice, self._node_names)

    def draw_objects(self) -> list[dict]:
        dice = self._dice
        node_names = self._node_names
        assigned_pods = self._draw_assigned_pods()
        nominated_count = dice.randint(3, 4) if Topic.NOMINATIONS in dice.focus else 0
        waiting = [
            self._draw_waiting_pod(f"waiting-{index}", nominated=index < nominated_count)
            for index in range(WAITING_PODS)
        ]
        for pod in waiting[:nominated_count]:
            preemption.nominate(dice, pod, assigned_pods, self._nodes)
        self._claims.add_free_volumes()
        return [
            *_make_namespaces(),
            *self._nodes,
            *assigned_pods,
            *waiting,
            *preemption.draw_budgets(dice, assigned_pods),
            *self._claims.claims,
            *self._claims.volumes,
            *storage_drivers.draw_storage_classes(dice),
            *storage_drivers.draw_capacities(dice, node_names),
            *storage_drivers.draw_attach_limits(dice, self._nodes),
            *storage_drivers.draw_attachments(dice, self._claims.volumes, node_names),
            # A pod with a device claim may enter the queue late, and its nomination counts only from then on.
            *self._draw_devices(waiting[nominated_count:]),
        ]

    def _draw_assigned_pods(self) -> list[dict]:
        dice = self._dice
        counts = (0, 1, 2, 3) if len(self._nodes) > 10 else (0, 2, 3, 3, 4, 4, 5, 6)
        if Topic.PREEMPTION in dice.focus:  # a node with free resources would take the pod, and nobody would be evicted
            counts = (3, 4, 5, 6)
        pod_nodes = []
        for name in self._node_names:
            pod_nodes += [name] * dice.choice(counts)
        if dice.chance(0.2):
            pod_nodes.append(MISSING_NODE)
        # Equals in priority are spared in order of start, so distinct times determine the victims.
        minutes = dice.sample(range(1000), len(pod_nodes))
        return [
            self._draw_assigned_pod(f"resident-{index}", node, FIRST_START + timedelta(minutes=minutes[index]))
            for index, node in enumerate(pod_nodes)
        ]

    def _draw_assigned_pod(self, name: str, node: str, started: datetime) -> dict:
        dice = self._dice
        pod = self._draw_pod(name, {"nodeName": node}, large=dice.chance(0.04))
        phase = dice.weighted({"Running": 30, "Pending": 2, "Succeeded": 1, "Failed": 1})
        pod["status"] = {"phase": phase, "startTime": started.strftime("%Y-%m-%dT%H:%M:%SZ")}
        add_pod_affinity(dice, pod, affinity_chance=0.1, anti_affinity_chance=0.2)
        if minor_of(self._release) >= 33:
            resources.add_resize_status(dice, pod)
        if phase == "Running" and dice.touches(Topic.SPREAD, 0.22, 0.06):
            mark_deleted(pod)
        return pod

    def _draw_waiting_pod(self, name: str, *, nominated: bool) -> dict:
        dice = self._dice
        large = dice.touches(Topic.PREEMPTION, 0.8, 0.4 if Topic.NOMINATIONS in dice.focus else 0.1)
        pod = self._draw_pod(name, {}, large=large)
        add_tolerations(dice, pod)
        # The scheduler never nominates a node that the pod's pins rule out.
        add_node_selection(dice, pod, self._node_names, may_pin=not nominated)
        add_pod_affinity(dice, pod, affinity_chance=0.45, anti_affinity_chance=0.65)
        add_spread(dice, pod)
        if Topic.PROFILES in dice.focus:
            pod["spec"]["schedulerName"] = dice.choice(SCHEDULER_NAMES)
        return pod

    def _draw_pod(self, name: str, spec: dict, *, large: bool) -> dict:
        dice = self._dice
        pod = make("Pod", name, dice.choices(list(NAMESPACE_LABELS), (7, 2, 1))[0], spec=spec, status={})
        pod["metadata"]["labels"] = draw_pod_labels(dice)
        preemption.add_priority(dice, pod)
        resources.add_containers(dice, pod, large=large)
        if minor_of(self._release) >= 34:
            resources.add_pod_level_resources(dice, pod)
        add_host_ports(dice, pod)
        add_volumes(dice, pod, self._claims)
        return pod

    def _draw_devices(self, waiting: list[dict]) -> list[dict]:
        if not has_device_claims(self._release):
            return []
        claims = []
        for pod in waiting:
            claims += devices.add_device_claims(self._dice, pod, self._node_names)
        return [*devices.draw_device_supply(self._dice, self._node_names), *claims]


def _make_namespaces() -> list[dict]:
    namespaces = [make("Namespace", name) for name in NAMESPACE_LABELS]
    for namespace in namespaces:
        namespace["metadata"]["labels"] = NAMESPACE_LABELS[name_of(namespace)]
    return namespaces
