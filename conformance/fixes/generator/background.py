"""What a cluster holds besides its trouble."""

from conformance.builders.nodes import POOL
from conformance.builders.workloads import Workload, make_amounts, make_container, make_storage_class
from conformance.control_plane.kubelet import DRIVER
from conformance.fixes.generator.scenario import Draft
from conformance.objects import HOSTNAME, ZONE, make

DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
AGENT_MILLICORES = 50
_PRIORITIES = {"batch": 100, "standard": 1000, "business-critical": 100000}


def add_classes(draft: Draft) -> None:
    standard = make_storage_class("standard", mode=draft.dice.weighted({"WaitForFirstConsumer": 3, "Immediate": 1}))
    standard["metadata"]["annotations"] = {DEFAULT_CLASS: "true"}
    draft.setup += [standard, make("CSIDriver", DRIVER, spec={"attachRequired": False})]
    if draft.dice.chance(0.4):
        draft.setup.append(make_storage_class("fast-ssd"))
    if draft.dice.chance(0.6):
        draft.setup += [make("PriorityClass", name, value=value) for name, value in _PRIORITIES.items()]
    if draft.dice.chance(0.15):
        sandbox = make("RuntimeClass", "sandbox", handler="runsc", overhead={"podFixed": make_amounts(120, 160)})
        draft.setup.append(sandbox | draft.dice.maybe(0.5, {"scheduling": {"nodeSelector": {POOL: "general"}}}))


def maybe_use_class(draft: Draft, workload: Workload, kind: str, probability: float) -> None:
    names = [each["metadata"]["name"] for each in draft.setup if each["kind"] == kind]
    if names and draft.dice.chance(probability):
        workload.pod_spec[f"{kind[0].lower()}{kind[1:]}Name"] = draft.dice.choice(names)


def agent(draft: Draft, name: str) -> Workload:
    pod = {"containers": [make_container(name, AGENT_MILLICORES, 64)], "priorityClassName": "system-node-critical"}
    return Workload("DaemonSet", draft.platform, name, pod | {"tolerations": [{"operator": "Exists"}]})


def service(draft: Draft, name: str, millicores: float, mebibytes: float, replicas: int) -> Workload:
    """A Deployment with, at times, a priority and a disruption budget."""
    pod = {"containers": [make_container(name, millicores, mebibytes)]}
    workload = Workload("Deployment", draft.platform, name, pod, replicas)
    maybe_use_class(draft, workload, "PriorityClass", 0.4)
    maybe_add_budget(draft, workload, 0.4)
    return workload


def maybe_add_budget(draft: Draft, workload: Workload, probability: float) -> None:
    if draft.dice.chance(probability):
        rules = [{"maxUnavailable": 1}, {"maxUnavailable": "25%"}, {"minAvailable": 1}, {"maxUnavailable": 0}]
        spec = draft.dice.choice(rules) | {"selector": {"matchLabels": workload.labels}}
        draft.setup.append(make("PodDisruptionBudget", workload.name, workload.namespace, spec=spec))


def add_services(draft: Draft, namespaces: list[str]) -> None:
    dice = draft.dice
    for name in dice.sample(("cache", "gateway", "mailer", "metrics", "auth"), dice.randint(1, 3)):
        size = dice.choice((50, 100, 200)), dice.choice((128, 256, 512))
        workload = Workload("Deployment", dice.choice(namespaces), name, {"containers": [make_container(name, *size)]})
        workload.replicas = dice.randint(1, min(3, len(draft.open_nodes)))
        if dice.chance(0.2):
            workload.spread(dice.choice((ZONE, HOSTNAME)), "ScheduleAnyway")
        maybe_use_class(draft, workload, "PriorityClass", 0.4)
        maybe_add_budget(draft, workload, 0.4)
        draft.background.append(workload)


def add_policies(draft: Draft, namespace: str) -> None:
    """Generous ones, which stop nothing as it stands but may stop a careless fix."""
    if draft.dice.chance(0.15):
        limit = {"type": "Container", "defaultRequest": make_amounts(100, 128), "min": make_amounts(50, 64)}
        draft.add_late(make("LimitRange", "defaults", namespace, spec={"limits": [limit]}))
    if draft.dice.chance(0.15):
        hard = {"requests.cpu": "64", "requests.memory": "256Gi", "pods": "20"}
        draft.add_late(make("ResourceQuota", "team", namespace, spec={"hard": hard}))
