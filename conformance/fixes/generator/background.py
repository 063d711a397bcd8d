"""What a cluster holds besides the workloads that get stuck."""

from conformance.builders.nodes import POOL
from conformance.builders.workloads import Workload, make_amounts, make_container, make_storage_class
from conformance.control_plane.kubelet import DRIVER
from conformance.fixes.generator.scenario import Draft
from conformance.objects import HOSTNAME, ZONE, make, name_of, of_kind

DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
AGENT_MILLICORES = 50
_CLASS_FIELDS = {"PriorityClass": "priorityClassName", "RuntimeClass": "runtimeClassName"}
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
    """At times gives the workload one of the cluster's PriorityClasses or RuntimeClasses, whichever `kind` is."""
    names = [name_of(manifest) for manifest in of_kind(kind, draft.setup)]
    if names and draft.dice.chance(probability):
        workload.pod_spec[_CLASS_FIELDS[kind]] = draft.dice.choice(names)


def make_agent(draft: Draft, name: str) -> Workload:
    pod_spec = {"containers": [make_container(name, AGENT_MILLICORES, 64)], "priorityClassName": "system-node-critical"}
    return Workload("DaemonSet", draft.platform_namespace, name, pod_spec | {"tolerations": [{"operator": "Exists"}]})


def make_service(draft: Draft, name: str, millicores: float, mebibytes: float, replicas: int) -> Workload:
    """Returns a Deployment with, at times, a priority and a disruption budget."""
    pod_spec = {"containers": [make_container(name, millicores, mebibytes)]}
    workload = Workload("Deployment", draft.platform_namespace, name, pod_spec, replicas)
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
        container = make_container(name, dice.choice((50, 100, 200)), dice.choice((128, 256, 512)))
        workload = Workload("Deployment", dice.choice(namespaces), name, {"containers": [container]})
        workload.replicas = dice.randint(1, min(3, len(draft.untainted_nodes)))
        if dice.chance(0.2):
            workload.spread(dice.choice((ZONE, HOSTNAME)), "ScheduleAnyway")
        maybe_use_class(draft, workload, "PriorityClass", 0.4)
        maybe_add_budget(draft, workload, 0.4)
        draft.background.append(workload)


def add_policies(draft: Draft, namespace: str) -> None:
    """At times adds a LimitRange or a quota, which stops nothing as it stands but may stop a careless fix."""
    if draft.dice.chance(0.15):
        limit = {"type": "Container", "defaultRequest": make_amounts(100, 128), "min": make_amounts(50, 64)}
        draft.add_late(make("LimitRange", "defaults", namespace, spec={"limits": [limit]}))
    if draft.dice.chance(0.15):
        hard = {"requests.cpu": "64", "requests.memory": "256Gi", "pods": "20"}
        draft.add_late(make("ResourceQuota", "team", namespace, spec={"hard": hard}))
