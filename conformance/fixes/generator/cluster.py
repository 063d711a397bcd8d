"""Draws a cluster, one or two workloads, and for each one or two causes that get it stuck."""

from dataclasses import replace

from conformance.builders.dice import Dice
from conformance.builders.nodes import GPU_POOL, SPOT_POOL, draw_nodes
from conformance.builders.workloads import Workload, make_container
from conformance.control_plane.state import identify
from conformance.fixes.generator import background, complications, storage_causes
from conformance.fixes.generator.causes import CAUSES, deal_kind_and_cause, draw_cause, draw_kind_and_cause
from conformance.fixes.generator.scenario import CronJobRun, Draft, Scenario
from conformance.objects import make

_STRATEGIES = (
    {},
    {},
    {"strategy": {"type": "Recreate"}},
    {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}},
    {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}},
    {"strategy": {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": "50%"}}},
)
_AFTER_GOOD_REVISION = "+ an earlier revision ran"


def generate(release: str, seed: str, number: int) -> Scenario:
    dice = Dice(f"{seed}/{number}")
    # Admission plugins remember a namespace's policies for a while, so no two clusters share a name.
    draft = Draft(dice, draw_nodes(dice), platform_namespace=f"platform-{number}")
    for pool in (SPOT_POOL, GPU_POOL):
        if dice.chance(0.1):
            draft.add_reserved_pool(pool)
    names = dice.sample(("web", "api", "reports", "billing", "worker"), 2 if dice.chance(0.2) else 1)
    namespaces = [f"{team}-{number}" for team in ("shop", "data")[: len(names)]]
    draft.setup += [make("Namespace", name) for name in (draft.platform_namespace, *namespaces)]
    background.add_classes(draft)
    background.add_services(draft, [draft.platform_namespace, draft.platform_namespace, *namespaces])
    if dice.chance(0.4):
        draft.first_workloads.append(background.make_agent(draft, "node-agent"))

    workloads = []
    causes = {}
    for namespace, name in zip(namespaces, names, strict=True):
        kind, cause = draw_kind_and_cause(dice) if workloads else deal_kind_and_cause(seed, number)
        workload = _draw_workload(draft, kind, namespace, name)
        workloads.append(workload)
        causes[identify(workload.manifest())] = _add_causes(draft, workload, cause)
    for node in draft.nodes + draft.lost_nodes:
        node.managed = number % 2 == 1
    if not all(node.ready for node in draft.nodes):  # such a cluster has never run anything
        draft.first_workloads.clear()
        draft.background.clear()
        draft.earlier_revisions.clear()
    complications.autoscale_neighbours(draft)
    return Scenario(f"{release}-{seed}-{number}", _list_steps(draft, workloads, release), causes)


def _draw_workload(draft: Draft, kind: str, namespace: str, name: str) -> Workload:
    dice = draft.dice
    pod_spec = {"containers": [make_container(name, dice.choice((100, 100, 250, 400)), dice.choice((128, 256, 512)))]}
    workload = Workload(kind, namespace, name, pod_spec)
    match workload.kind:
        case "Deployment":
            workload.replicas = dice.randint(1, 5)
            workload.spec_fields = dict(dice.choice(_STRATEGIES))
        case "StatefulSet":
            workload.replicas = dice.randint(1, 3)
            workload.spec_fields = {"serviceName": name} | dice.maybe(0.3, {"podManagementPolicy": "Parallel"})
            if dice.chance(0.5):
                storage_causes.add_storage(draft, workload, dice.choice(("standard", None)))
        case "Job":
            workload.replicas = dice.weighted({1: 3, 2: 1, 3: 1})
    if workload.kind in ("Deployment", "StatefulSet"):
        background.maybe_add_budget(draft, workload, 0.2)
    if dice.chance(0.15):
        pod_spec["containers"].append(make_container("logger", 50, 64))
    background.maybe_use_class(draft, workload, "PriorityClass", 0.15)
    background.maybe_use_class(draft, workload, "RuntimeClass", 0.7)
    background.add_policies(draft, namespace)
    return workload


def _add_causes(draft: Draft, workload: Workload, first_cause: str) -> list[str]:
    """Applies one or two causes and any complications. Returns their names, with a plus before each complication."""
    drawn = {first_cause}
    if draft.dice.chance(0.3):
        drawn.add(draw_cause(draft.dice, workload.kind))
    has_run = workload.kind in ("Deployment", "StatefulSet", "DaemonSet") and draft.dice.chance(0.25)
    if has_run:
        draft.remember_revision(workload)
    names = [name for name in CAUSES if name in drawn]
    for name in names:
        CAUSES[name].apply(draft, workload)
    if workload.name in draft.earlier_revisions:
        if workload.name not in draft.failed_revisions or draft.dice.chance(0.5):
            workload.main_container["image"] = f"example.com/{workload.name}:1.1"
        if has_run:
            names.append(_AFTER_GOOD_REVISION)
    return names + [f"+ {name}" for name in complications.add_complications(draft, workload)]


def _list_steps(draft: Draft, workloads: list[Workload], release: str) -> list[list[dict | CronJobRun]]:
    for workload in draft.first_workloads + draft.background:
        for key in draft.tolerated_by_others:
            workload.tolerate(key=key, operator="Exists")
    oldest = [node.manifest(release) for node in draft.nodes if node.oldest]
    newer = [node.manifest(release) for node in draft.nodes + draft.lost_nodes if not node.oldest]
    first_workloads = [workload.manifest() for workload in draft.first_workloads]
    services = [workload.manifest() for workload in draft.background]
    cordoned = [
        replace(node, cordoned=True, taints=node.taints + draft.cordoned[node.name]).manifest(release)
        for node in draft.nodes
        if node.name in draft.cordoned
    ]
    if oldest:
        steps = [draft.setup + oldest + first_workloads, newer + services]
    else:
        steps = [draft.setup + newer + first_workloads + services]
    steps += [[revision] for revisions in draft.earlier_revisions.values() for revision in revisions]
    steps.append(cordoned + list(draft.late_objects.values()) + draft.late_edits)
    steps.append([entry for workload in workloads for entry in _list_stuck_entries(draft, workload)])
    steps.append([workload.manifest() for workload in workloads if workload.name in draft.failed_revisions])
    steps.append(draft.last_objects)
    return [step for step in steps if step]


def _list_stuck_entries(draft: Draft, workload: Workload) -> list[dict | CronJobRun]:
    manifest = draft.failed_revisions.get(workload.name) or workload.manifest()
    if workload.kind != "CronJob":
        return [manifest]
    numbers = range(1, draft.run_counts.get(workload.name, 1) + 1)
    return [manifest, *(CronJobRun(identify(manifest), number) for number in numbers)]
