"""`explore` and `sample` choose among the same steps, so on one workload neither may contradict the other.

For a longer run: `SIMULATOR_EXAMPLES=10000 pytest tests/simulation/test_searches_agree.py`.
"""

import os
from typing import NamedTuple

from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

from tests.support import builders
from tests.support.builders import HOST, ZONE, api_object, claim, claim_volumes, node, storage_class, volume, workload
from tests.support.views import view_of
from unpend.cluster.cluster import Cluster
from unpend.cluster.inventory import Inventory
from unpend.forecasts import applied_objects
from unpend.forecasts.forecast import FURTHER_ORDERS, Forecast
from unpend.model.documents import from_document
from unpend.model.kinds import ALL_KINDS
from unpend.simulation.explore import explore, list_volume_outcomes
from unpend.simulation.sample import PlacementOrder, sample

EXAMPLES = int(os.environ.get("SIMULATOR_EXAMPLES") or 150)
SETTINGS = settings(
    max_examples=EXAMPLES, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
MAX_STATES = 3000
ORDERS = [PlacementOrder(), *FURTHER_ORDERS[:10]]
STRATEGIES = [
    {},
    {"type": "Recreate"},
    {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
    {"rollingUpdate": {"maxSurge": 2, "maxUnavailable": 1}},
]
RULES = [
    {},
    {"tolerations": [{"key": "dedicated", "operator": "Exists"}]},
    {"nodeSelector": {ZONE: "z1"}},
    {"topologySpreadConstraints": [builders.spread(labelSelector={"matchLabels": {"app": "p"}})]},
    {"affinity": builders.pod_anti_affinity(builders.affinity_term(HOST, app="p"))},
    {"affinity": builders.pod_anti_affinity(builders.affinity_term(ZONE, app="p"))},
]
ONLY_Z1 = [{"matchLabelExpressions": [{"key": ZONE, "values": ["z1"]}]}]
CLASSES = [
    storage_class("delayed"),
    storage_class("immediate", "Immediate"),
    storage_class("zonal", "Immediate", allowedTopologies=ONLY_Z1),
    storage_class("static", provisioner="kubernetes.io/no-provisioner"),
]
CLASS_NAMES = st.sampled_from([manifest["metadata"]["name"] for manifest in CLASSES])
SHARED_OBJECTS = [
    *CLASSES,
    api_object("CSIDriver", "disk.example"),
    api_object("PriorityClass", "high", value=9),
    volume("spare", needs={ZONE: "z2"}, storageClassName="static"),
    volume("pv"),
]
CPUS = st.sampled_from([{"cpu": "500m"}, {"cpu": "1"}, {"cpu": "1500m"}])


class Scenario(NamedTuple):
    """A cluster, and an input with one workload, which comes last."""

    live: list[dict]
    written: list[dict]


@st.composite
def scenarios(draw, max_replicas=3, may_preempt=True):
    names = "abcd"[: draw(st.integers(2, 4))]
    live = [*SHARED_OBJECTS, *(draw(nodes(name)) for name in names)]
    written = []
    kinds = ["Deployment", "Deployment", "StatefulSet", "Job"]
    if max_replicas > 1:
        kinds.append("DaemonSet")
    kind = draw(st.sampled_from(kinds))
    pod_spec = draw(st.sampled_from(RULES)) | draw(st.sampled_from(RULES))
    spec = {"strategy": draw(st.sampled_from(STRATEGIES))}
    old_nodes = draw(st.lists(st.sampled_from(names), max_size=max_replicas, unique=kind == "DaemonSet"))

    storage = draw(st.sampled_from(["none", "bound", "new", "own"]))
    modes = [draw(st.sampled_from(["ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany"]))]
    new_claim = claim(storageClassName=draw(CLASS_NAMES), accessModes=modes)
    new_volumes = []
    if storage == "bound":
        live.append(claim(volume="pv", accessModes=modes))
        pod_spec["volumes"] = new_volumes = claim_volumes("data")
    elif storage == "new":
        written.append(new_claim)
        new_volumes = claim_volumes("data")
    elif storage == "own":
        new_volumes = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": new_claim["spec"]}}}]

    if old_nodes:
        live += workload(kind, "p", len(old_nodes), old_nodes, requests=draw(CPUS), pod_spec=pod_spec, **spec)
    neighbour_nodes = draw(st.lists(st.sampled_from(names), max_size=2))
    neighbour_spec = {"volumes": new_volumes} if storage == "bound" and draw(st.booleans()) else {}
    live += workload(
        "Deployment", "q", len(neighbour_nodes), neighbour_nodes, requests=draw(CPUS), pod_spec=neighbour_spec
    )
    if draw(st.booleans()):
        pod_count = len(old_nodes) + len(neighbour_nodes)
        hard = {"pods": pod_count + draw(st.integers(0, 3))}
        live.append(
            api_object("ResourceQuota", "team", "shop", spec={"hard": hard}, status={"used": {"pods": pod_count}})
        )

    pod_spec = pod_spec | {"volumes": new_volumes, "hostname": "updated"}
    if may_preempt and draw(st.booleans()):
        pod_spec["priorityClassName"] = "high"
    replicas = draw(st.integers(1, max_replicas))
    written.append(workload(kind, "p", replicas, requests=draw(CPUS), pod_spec=pod_spec, **spec)[0])
    return Scenario(live, written)


@st.composite
def nodes(draw, name):
    taints = draw(st.sampled_from([[], [], [], [builders.taint("dedicated")]]))
    return node(name, {ZONE: draw(st.sampled_from(["z1", "z2"]))}, {"cpu": draw(st.integers(2, 4))}, taints=taints)


def decode(manifest):
    return from_document(manifest, ALL_KINDS[manifest["kind"]].type)


def prepare(scenario):
    """Returns the view before the input, the cluster with the input's claims, and the workload's group."""
    inventory = Inventory(listed_kinds=set(ALL_KINDS))
    for manifest in scenario.live:
        inventory.objects.setdefault(manifest["kind"], []).append(decode(manifest))
    view = view_of(Cluster(inventory))
    written = list(map(decode, scenario.written))
    cluster = applied_objects.with_non_workload_objects(view.cluster, written)
    group = applied_objects.build_replica_group(cluster, written[-1], scenario.written[-1], at_max=False)
    return view, cluster, group


def explore_all(view, cluster, group):
    start = group.build_start_state(cluster)._replace(ordered=group.ordered)
    return [explore(state, view.scheduler, MAX_STATES) for state in list_volume_outcomes(start, view.cluster)]


@SETTINGS
@given(scenarios())
def test_no_sampled_order_fails_if_every_explored_one_succeeds(scenario):
    view, cluster, group = prepare(scenario)
    results = explore_all(view, cluster, group)
    is_safe = all(result.succeeded and result.exhaustive for result in results)
    event(f"every order succeeds: {is_safe}")
    if not is_safe:
        return
    for order in ORDERS:
        run = sample(view.scheduler, cluster, [group], order._replace(away_from_volumes=order.seed % 2 == 0))
        assert run.states[group].finished, order
        assert run.count_placed(group) == group.wanted, order


@SETTINGS
@given(scenarios(max_replicas=1, may_preempt=False))
def test_one_pod_fits_exactly_if_every_explored_order_succeeds(scenario):
    """The converse needs a sample that covers all orders, and no preemption, which `explore` may refuse as harmful."""
    view, cluster, group = prepare(scenario)
    is_safe = all(result.succeeded for result in explore_all(view, cluster, group))
    outcome = Forecast(view, cluster, [group]).judge(group).outcome
    event(f"outcome: {outcome}")
    assert (outcome == "fits") == is_safe
