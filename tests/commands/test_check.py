"""Whether an input would start."""

import copy
import json

import jsonschema
import pytest
import yaml

from tests.pools.builders import autoscaler_status, full_node
from tests.sources.pools.hetzner_configs import DEMO_KUBE_TF
from tests.support.builders import (
    HOST,
    ZONE,
    affinity_term,
    api_object,
    attachment,
    claim,
    claim_volumes,
    container,
    find_object,
    node,
    outcomes,
    owned_by,
    pod,
    pod_anti_affinity,
    read_demo_cluster,
    spread,
    storage_class,
    taint,
    volume,
    workload,
)
from tests.support.quota_builders import quota
from tests.support.storage_builders import csi_driver, csi_node
from unpend.report.schema import build_json_schema

ONE_CPU = {"cpu": "1"}
TWO_NODES = node("a"), node("b")


def written(kind, name="p", replicas=1, requests=None, pod_spec=None, **spec):
    return workload(kind, name, replicas, requests=requests, pod_spec=pod_spec, **spec)[0]


@pytest.fixture
def check(unpend, dump, tmp_path):
    def run(cluster, *manifests, flags=()):
        path = tmp_path / "app.yaml"
        path.write_text("# Ours\n" + yaml.safe_dump_all(json.loads(json.dumps(manifests))))
        arguments = ["check", "-f", path, *flags]
        if cluster:
            arguments += ["--from", dump(*cluster)]
        ran = unpend(*arguments, "-o", "json")
        assert ran.code in (0, 1), ran.err
        jsonschema.validate(ran.report, build_json_schema())
        assert unpend(*arguments).code == unpend(*arguments, "-o", "markdown").code == ran.code
        return ran

    return run


def cron_job(parallelism):
    return api_object(
        "CronJob",
        "p",
        "shop",
        spec={"jobTemplate": {"spec": written("Job", replicas=parallelism, requests=ONE_CPU)["spec"]}},
    )


def with_claims(stateful_set, **spec):
    stateful_set["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim(**spec)["spec"]}]
    return stateful_set


@pytest.mark.parametrize(
    ("manifests", "expected"),
    [
        ([written("Deployment", replicas=4, requests=ONE_CPU)], (4, 4, "fits")),
        ([written("Deployment", replicas=5, requests=ONE_CPU)], (4, 5, "no")),
        (
            [written("ReplicaSet", replicas=3, pod_spec={"affinity": pod_anti_affinity(affinity_term(app="p"))})],
            (2, 3, "no"),
        ),
        ([written("Job", replicas=9, requests=ONE_CPU, completions=2)], (2, 2, "fits")),
        ([cron_job(5)], (4, 5, "no")),
        ([written("DaemonSet", requests={"cpu": "3"})], (0, 2, "no")),
        ([written("DaemonSet", pod_spec={"nodeSelector": {HOST: "a"}})], (1, 1, "fits")),
        ([pod("p", {"cpu": "3"})], (0, 1, "no")),
        ([pod("p", {"cpu": "3"}, on="a")], (0, 1, "no")),
        ([pod("p", schedulerName="other")], (0, 1, "unknown")),
        (
            [written("Deployment", pod_spec={"containers": [container() | {"resources": {"limits": {"cpu": 3}}}]})],
            (0, 1, "no"),
        ),
        ([written("Deployment", pod_spec={"priorityClassName": "high"})], (0, 1, "unknown")),
        (
            [
                api_object("PriorityClass", "high", value=9),
                written("Deployment", pod_spec={"priorityClassName": "high"}),
            ],
            (1, 1, "fits"),
        ),
        (
            [
                api_object("PriorityClass", "low", value=9),
                written("Deployment", pod_spec={"priorityClassName": "high"}),
            ],
            (0, 1, "no"),
        ),
        (
            [
                api_object("RuntimeClass", "vm", overhead={"podFixed": ONE_CPU}),
                written("Deployment", replicas=3, requests=ONE_CPU, pod_spec={"runtimeClassName": "vm"}),
            ],
            (2, 3, "no"),
        ),
        (
            [
                api_object("LimitRange", "l", "shop", spec={"limits": [{"default": {"cpu": "1500m"}}]}),
                written("Deployment", replicas=3),
            ],
            (2, 3, "no"),
        ),
        (
            [api_object("ResourceQuota", "q", "shop", spec={"hard": {"pods": 2}}), written("Deployment", replicas=3)],
            (2, 3, "no"),
        ),
        (
            [
                api_object("ResourceQuota", "q", "shop", spec={"hard": {"pods": 0}, "scopes": ["NotBestEffort"]}),
                written("Deployment"),
            ],
            (1, 1, "fits"),
        ),
        ([storage_class(), with_claims(written("StatefulSet", replicas=2), storageClassName="disk")], (2, 2, "fits")),
        ([storage_class(), with_claims(written("StatefulSet", replicas=2), storageClassName="other")], (0, 2, "no")),
        (
            [
                storage_class(mode="Immediate"),
                claim(storageClassName="disk"),
                written("Deployment", pod_spec={"volumes": claim_volumes("data")}),
            ],
            (1, 1, "fits"),
        ),
        (
            [
                storage_class(meta={"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}),
                claim(),
                pod(volumes=claim_volumes("data")),
            ],
            (1, 1, "fits"),
        ),
    ],
)
def test_one_workload_gets_its_count_and_outcome(check, manifests, expected):
    ran = check(TWO_NODES, *manifests)
    assert (outcomes(ran)["p"], ran.code) == (expected, int(expected[2] != "fits"))
    assert bool(ran.report["pods"]) == (expected[2] != "fits")


def test_workloads_are_placed_together(check):
    ran = check(TWO_NODES, *(written("Deployment", name, 3, ONE_CPU) for name in "pq"))
    assert (ran.code, outcomes(ran)) == (1, {"p": (3, 3, "tight"), "q": (1, 3, "no")})


@pytest.mark.parametrize(("flags", "code"), [([], 0), (["--fail-on", "tight"], 1), (["--fail-on", "no,unknown"], 0)])
def test_a_fit_that_depends_on_the_order_is_tight(check, flags, code):
    ran = check(
        TWO_NODES, written("Deployment", "p", 1, {"cpu": "2"}), written("Deployment", "q", 2, ONE_CPU), flags=flags
    )
    assert (ran.code, outcomes(ran)["p"]) == (code, (1, 1, "tight"))


def test_only_the_input_counts(check):
    assert check([*TWO_NODES, pod("other", {"cpu": "9"})], written("Deployment")).code == 0


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, (2, 2, "fits")),
        ({"image": "new"}, (0, 2, "no")),
        ({"image": "new", "strategy": {"type": "Recreate"}}, (2, 2, "fits")),
        ({"image": "new", "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}, (2, 2, "fits")),
    ],
)
def test_an_update_is_rolled_out_and_not_counted_twice(check, change, expected):
    live = workload("Deployment", replicas=2, on=["a", "b"], requests={"cpu": "1500m"})
    new = written("Deployment", replicas=2, requests={"cpu": 1.5}, strategy=change.get("strategy"))
    if change:
        new["spec"]["template"]["spec"]["containers"][0]["image"] = change["image"]
    live[0]["spec"]["template"]["spec"]["dnsPolicy"] = "ClusterFirst"
    ran = check([*TWO_NODES, *live], new)
    assert outcomes(ran)["p"] == expected
    if expected[2] == "no":
        assert "blocks itself" in ran.report["pods"][0]["summary"]
        assert "+      maxUnavailable: 1" in ran.report["pods"][0]["fixes"][0]["delivery"]["diff"]


@pytest.mark.parametrize(
    ("limits", "span"),
    [({}, (0, 2)), ({"maxUnavailable": "34%"}, (2, 2)), ({"maxSurge": 1, "maxUnavailable": 0}, (0, 2))],
)
def test_a_daemon_sets_rollout_stops_at_a_node_without_room(check, limits, span):
    nodes = node("a", allocatable={"cpu": "4"}), node("b", allocatable={"cpu": "4"}), node("small")
    live = workload("DaemonSet", replicas=3, on=["a", "b", "small"], requests=ONE_CPU)
    new = written("DaemonSet", requests={"cpu": "3"}, updateStrategy={"rollingUpdate": limits})
    [entry] = check([*nodes, *live], new).report["workloads"]
    assert (entry["outcome"], entry["wanted"], (entry["fewest"], entry["most"])) == ("no", 3, span)


def test_a_workload_that_another_of_the_input_preempts_falls_short(check):
    live = workload("Deployment", replicas=2, on=["a", "b"], requests={"cpu": "2"})
    urgent = written("Deployment", "q", requests=ONE_CPU, pod_spec={"priorityClassName": "high"})
    ran = check([*TWO_NODES, *live], api_object("PriorityClass", "high", value=9), live[0], urgent)
    assert outcomes(ran) == {"p": (1, 2, "no"), "q": (1, 1, "fits")}
    assert ran.report["pods"][0]["summary"].startswith("None of the 2 nodes")


def test_a_stuck_stateful_set_takes_quota_for_one_pod(check):
    quota = api_object("ResourceQuota", "q", "shop", spec={"hard": {"pods": 3}})
    ran = check(TWO_NODES, quota, written("StatefulSet", "p", 3, {"cpu": "3"}), written("Deployment", "q", 2))
    assert outcomes(ran) == {"p": (0, 3, "no"), "q": (2, 2, "fits")}


def test_a_shortfall_says_how_far_it_got(check):
    [entry] = check(TWO_NODES, written("Deployment", replicas=5, requests=ONE_CPU)).report["workloads"]
    assert entry["summary"].startswith("With 4 of its 5 pods placed, the next gets no node.")


@pytest.mark.parametrize(("file", "flag"), [("Chart.yaml", "use --chart"), ("kustomization.yaml", "use -k")])
def test_a_folder_of_another_sort_is_pointed_out(unpend, dump, tmp_path, file, flag):
    folder = tmp_path / "app"
    folder.mkdir()
    (folder / file).write_text("name: app")
    ran = unpend("check", "-f", folder, "--from", dump(*TWO_NODES))
    assert (ran.code, flag in ran.err) == (2, True)


@pytest.mark.parametrize(("flags", "expected"), [([], (2, 2, "fits")), (["--at-max"], (4, 9, "no"))])
def test_an_autoscaler_sets_the_replicas(check, flags, expected):
    scaler = api_object(
        "HorizontalPodAutoscaler",
        "p",
        "shop",
        spec={"scaleTargetRef": {"kind": "Deployment", "name": "p"}, "minReplicas": 2, "maxReplicas": 9},
    )
    assert outcomes(check(TWO_NODES, written("Deployment", requests=ONE_CPU), scaler, flags=flags))["p"] == expected


@pytest.mark.parametrize(
    ("most", "requests", "outcome"), [(3, ONE_CPU, "needs-scale-up"), (2, ONE_CPU, "no"), (9, {"cpu": "3"}, "no")]
)
def test_an_autoscaler_may_add_the_room(check, most, requests, outcome):
    ran = check([*full_node(), autoscaler_status(most)], written("Deployment", replicas=4, requests=requests))
    assert (outcomes(ran)["p"], ran.code) == ((0, 4, outcome), int(outcome == "no"))


def test_a_finding_has_its_place_and_its_fix_is_a_diff(check):
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "p"}}
    ran = check([node("a", taints=[taint("t")])], service, written("StatefulSet"))
    [entry] = ran.report["workloads"]
    fix = ran.report["pods"][0]["fixes"][0]
    assert (entry["file"].endswith("app.yaml"), entry["line"]) == (True, 7)
    assert ([change["action"] for change in fix["changes"]], "key: t" in fix["delivery"]["diff"]) == (["patch"], True)


def test_a_custom_resource_that_may_make_pods_is_named(check):
    custom = [
        {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "x"}, "spec": spec}
        for kind, spec in [("Database", {"instances": 3}), ("Monitor", {"endpoints": []})]
    ]
    ran = check(TWO_NODES, *custom)
    assert (ran.code, [entry["kind"] for entry in ran.report["unchecked"]]) == (0, ["Database"])
    assert "webhooks" in ran.report["warnings"][-1]


@pytest.mark.parametrize(("cpu", "outcome"), [("1", "fits"), ("7", "needs-scale-up"), ("9", "no")])
def test_pool_definitions_alone_are_enough(check, tmp_path, cpu, outcome):
    (tmp_path / "kube.tf").write_text(DEMO_KUBE_TF.read_text().replace("cpx11", "cpx21"))
    manifest = with_claims(written("StatefulSet", replicas=7, requests={"cpu": cpu}), storageClassName="fast")
    assert outcomes(check(None, manifest, flags=["--pools", tmp_path / "kube.tf"]))["p"][2] == outcome


def test_a_spread_over_zones_is_helped_by_a_node_in_the_right_one(check):
    rule = {"topologySpreadConstraints": [spread(labelSelector={"matchLabels": {"app": "p"}})]}
    cluster = [*full_node("a"), *full_node("b", {ZONE: "z2"}), autoscaler_status(9, 2)]
    assert (
        outcomes(check(cluster, written("Deployment", replicas=4, requests=ONE_CPU, pod_spec=rule)))["p"][2]
        == "needs-scale-up"
    )


@pytest.mark.parametrize(
    ("name", "agent", "expected"),
    [("trivy", "trivy-operator-node-collector", (3, 4, "no")), ("eraser", "eraser-collector", (1, 6, "no"))],
)
def test_an_operators_pods_are_checked_before_its_install(check, name, agent, expected):
    objects = read_demo_cluster(f"{name}-collector")
    own = [
        manifest
        for manifest in objects
        if manifest["metadata"].get("namespace") == f"{name}-system" and "ingest" not in manifest["metadata"]["name"]
    ]
    chart = [find_object(own, "Deployment", name), *(manifest for manifest in own if manifest["kind"] == "ConfigMap")]
    ran = check([manifest for manifest in objects if manifest not in own], *chart)
    assert (ran.code, outcomes(ran)[agent], bool(ran.report["pods"][0]["fixes"])) == (1, expected, True)
    assert "helm upgrade" not in json.dumps(ran.report["pods"][0]["fixes"][0]["delivery"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no Kubernetes objects"),
        ("kind: deployment\napiVersion: apps/v1\nmetadata: {name: p}", "must be spelled Deployment"),
        ("\nkind: Deployment\napiVersion: apps/v1\nmetadata: {name: p}", "app.yaml:2: Deployment p has no containers"),
        (
            "kind: Pod\nmetadata: {name: p}\nspec: {containers: [{resources: {requests: {cpu: lots}}}]}",
            "not a quantity",
        ),
    ],
)
def test_bad_input_exits_2_with_its_cause(unpend, dump, tmp_path, text, cause):
    (tmp_path / "app.yaml").write_text(text)
    ran = unpend("check", "-f", tmp_path / "app.yaml", "--from", dump(*TWO_NODES))
    assert (ran.code, cause in ran.err) == (2, True)


def test_markdown_keeps_a_clusters_text_as_text(unpend, dump):
    hostile = node("a", taints=[taint("<img src=x>|[a](https://example.com)@team")])
    shown = unpend("--from", dump(hostile, pod()), "-o", "markdown").out
    prose = shown.partition("```")[0]
    assert r"\<img src=x\>\|\[a\](https:<!-- -->//example.com)@<!-- -->team" in prose
    assert "<img" not in prose.replace(r"\<img", "")


def test_a_negative_request_is_refused(unpend, dump):
    manifest = dump(written("Deployment", requests={"cpu": "-1"}), name="input.json")
    ran = unpend("check", "-f", manifest, "--from", dump(node("a")))
    assert (ran.code, "has a negative amount of cpu" in " ".join(ran.out.split())) == (1, True)


def updated(live, image="new", **spec):
    """The manifest of a live workload, with another image."""
    manifest = copy.deepcopy(live[0])
    manifest["spec"]["template"]["spec"]["containers"][0]["image"] = image
    manifest["spec"] |= spec
    return manifest


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_manifest_with_another_uid_still_updates_the_live_object(check, kind):
    live = workload(kind, replicas=2, on=["a", "b"], requests={"cpu": "1500m"})
    exported = updated(live)
    exported["metadata"]["uid"] = "of-another-cluster"
    expected = check([*TWO_NODES, *live], updated(live)).report
    assert check([*TWO_NODES, *live], exported).report == expected
    assert expected["workloads"][0]["outcome"] == ("no" if kind == "Deployment" else "fits")


def test_the_revisions_of_an_earlier_deployment_of_that_name_are_not_its_own(check):
    live = workload("Deployment", on=["a"], requests={"cpu": "2"}, strategy={"type": "Recreate"})
    live[0]["metadata"]["uid"] = "created-again"
    assert outcomes(check([node("a"), *live], updated(live))) == {"p": (0, 1, "no")}


@pytest.mark.parametrize(("cpu", "expected"), [("3", (0, 1, "no")), ("4", (3, 3, "fits"))])
def test_the_old_revision_is_scaled_up_before_the_rollout_starts(check, cpu, expected):
    live = workload("Deployment", replicas=2, on=["a", "a"], requests=ONE_CPU)
    [entry] = check([node("a", allocatable={"cpu": cpu}), *live], updated(live, replicas=3)).report["workloads"]
    assert (entry["placed"], entry["most"], entry["outcome"]) == expected


def test_a_quota_takes_no_heed_of_priority(check):
    quota = api_object("ResourceQuota", "q", "shop", spec={"hard": {"pods": 1}})
    urgent = written("Deployment", pod_spec={"priorityClassName": "system-node-critical"})
    assert outcomes(check(TWO_NODES, quota, urgent, written("Deployment", "q")))["p"] == (1, 1, "tight")


def test_another_workload_may_take_the_place_of_a_pod_that_is_being_replaced(check):
    live = workload("StatefulSet", on=["a"], requests={"cpu": "2"})
    urgent = written("Job", "q", requests=ONE_CPU, pod_spec={"priorityClassName": "polite"})
    polite = api_object("PriorityClass", "polite", value=9, preemptionPolicy="Never")
    assert outcomes(check([node("a"), polite, *live], updated(live), urgent))["p"] == (1, 1, "tight")


def test_a_pod_that_preempts_its_own_old_pod_frees_its_resources_once(check):
    live = workload("Deployment", on=["a"], requests={"cpu": "2"})
    urgent = updated(live)
    urgent["spec"]["template"]["spec"]["priorityClassName"] = "system-node-critical"
    ran = check([node("a"), *live], urgent, written("Deployment", "q", requests=ONE_CPU))
    assert outcomes(ran) == {"p": (1, 1, "fits"), "q": (0, 1, "no")}


DISK = claim(volume="pv"), volume(), api_object("CSIDriver", "disk.example")
USES_DISK = {"volumes": claim_volumes("data")}
NO_SURGE = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}


def using_disk(kind="Deployment", name="p", on=("a",), cpu="1500m"):
    return workload(kind, name, len(on), on, requests={"cpu": cpu}, pod_spec=USES_DISK)


def test_a_rollout_that_must_leave_its_attached_volume_is_told_how_to_let_go_of_it(check):
    live = using_disk()
    ran = check([*TWO_NODES, *DISK, *live], updated(live))
    [entry] = ran.report["pods"]
    assert (ran.code, outcomes(ran)) == (1, {"p": (0, 1, "no")})
    assert "land on b and wait there for claim data, which is attached to a, where shop/p-0 uses it" in entry["summary"]
    assert (entry["verdict"], entry["blockers"][0]["code"]) == ("starting", "volume-attach")
    assert "+      maxUnavailable: 1" in entry["fixes"][0]["delivery"]["diff"]


@pytest.mark.parametrize("node_count", [2, 200])
def test_a_rollout_that_may_leave_its_attached_volume_is_tight(check, node_count):
    live = using_disk(cpu="100m")
    nodes = [node("a", allocatable={"cpu": "64"}), *(node(f"other-{number}") for number in range(node_count - 1))]
    ran = check([*nodes, *DISK, *live], updated(live))
    [entry] = ran.report["pods"]
    assert (ran.code, outcomes(ran)) == (0, {"p": (0, 1, "tight")})
    assert "may land on other-" in entry["summary"]
    assert "Recreate" in entry["advice"][0]
    assert "maxUnavailable to 1" in entry["fixes"][0]["title"]


def test_it_stays_tight_beside_a_workload_that_never_fits(check):
    live = using_disk(cpu="100m")
    ran = check([*TWO_NODES, *DISK, *live], updated(live), written("Deployment", "q", requests={"cpu": "9"}))
    assert outcomes(ran) == {"p": (0, 1, "tight"), "q": (0, 1, "no")}


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("Deployment", {"strategy": {"type": "Recreate"}}),
        ("Deployment", {"strategy": NO_SURGE}),
        ("Deployment", {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}),
        ("StatefulSet", {}),
    ],
)
def test_an_old_pod_that_goes_first_frees_its_volume(check, kind, spec):
    live = using_disk(kind)
    assert outcomes(check([*TWO_NODES, *DISK, *live], updated(live, **spec))) == {"p": (1, 1, "fits")}


@pytest.mark.parametrize(
    "storage",
    [
        pytest.param([claim(volume="pv", accessModes=["ReadWriteMany"]), volume()], id="a ReadWriteMany claim"),
        pytest.param([claim(volume="pv"), volume(accessModes=["ReadWriteOnce", "ReadOnlyMany"])], id="many readers"),
        pytest.param(
            [*DISK[:2], api_object("CSIDriver", "disk.example", spec={"attachRequired": False})], id="no attaching"
        ),
        pytest.param([claim(volume="pv"), volume(csi=None, hostPath={"path": "/data"})], id="hostPath"),
        pytest.param([claim(volume="pv"), volume(csi=None, nfs={"server": "files", "path": "/"})], id="NFS"),
    ],
)
def test_a_volume_that_serves_many_nodes_raises_no_alarm(check, storage):
    live = using_disk()
    assert outcomes(check([*TWO_NODES, *storage, *live], updated(live))) == {"p": (1, 1, "fits")}


def test_an_in_tree_disk_is_attached_too(check):
    live = using_disk()
    storage = claim(volume="pv"), volume(csi=None, awsElasticBlockStore={"volumeID": "vol-1"})
    assert outcomes(check([*TWO_NODES, *storage, *live], updated(live))) == {"p": (0, 1, "no")}


@pytest.mark.parametrize(
    ("nodes", "cpu", "expected"),
    [(TWO_NODES, "1500m", (1, 2, "no")), (TWO_NODES, "100m", (1, 2, "tight")), (TWO_NODES[:1], "100m", (2, 2, "fits"))],
)
def test_replicas_that_share_a_claim_must_share_a_node(check, nodes, cpu, expected):
    ran = check([*nodes, *DISK], written("Deployment", replicas=2, requests={"cpu": cpu}, pod_spec=USES_DISK))
    assert outcomes(ran) == {"p": expected}
    assert all("where another new pod of Deployment p uses it" in entry["summary"] for entry in ran.report["pods"])


def test_the_second_old_replica_keeps_the_volume_although_the_first_goes(check):
    live = using_disk(on=("a", "a"), cpu="900m")
    larger = updated(live, strategy=NO_SURGE)
    larger["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "1200m"
    assert outcomes(check([*TWO_NODES, *DISK, *live], larger)) == {"p": (0, 2, "no")}


@pytest.mark.parametrize(("provisioner", "expected"), [("disk.example", (1, 2, "no")), ("x.io/nfs", (2, 2, "fits"))])
def test_a_new_volume_is_attached_if_a_csi_driver_makes_it(check, provisioner, expected):
    cluster = (
        *TWO_NODES,
        api_object("CSIDriver", "disk.example"),
        storage_class(mode="Immediate", provisioner=provisioner),
    )
    replicas = written("Deployment", replicas=2, requests={"cpu": "1500m"}, pod_spec=USES_DISK)
    assert outcomes(check(cluster, claim(storageClassName="disk"), replicas)) == {"p": expected}


@pytest.mark.parametrize(
    ("holder", "outcome"),
    [({}, "no"), ({"meta": {"deletionTimestamp": "2026-01-01T10:00:00Z"}}, "fits"), ({"namespace": "other"}, "fits")],
)
def test_a_claim_may_be_held_by_another_workload(check, holder, outcome):
    backup = pod("backup", {"cpu": "2"}, on="a", **USES_DISK, **holder)
    ran = check([*TWO_NODES, *DISK, backup], written("StatefulSet", requests=ONE_CPU, pod_spec=USES_DISK))
    assert outcomes(ran)["p"][2] == outcome
    assert all("where shop/backup uses it" in entry["summary"] for entry in ran.report["pods"])


def test_a_pod_starts_once_another_update_lets_go_of_its_volume(check):
    holder = using_disk(name="q", cpu="2")
    without_volume = updated(holder, strategy={"type": "RollingUpdate", **NO_SURGE})
    del without_volume["spec"]["template"]["spec"]["volumes"]
    heir = written("Deployment", pod_spec=USES_DISK | {"nodeSelector": {HOST: "b"}})
    assert outcomes(check([*TWO_NODES, *DISK, *holder], heir, without_volume))["p"] == (1, 1, "fits")


@pytest.mark.parametrize(("spec", "outcome"), [({}, "no"), ({"strategy": NO_SURGE}, "fits")])
def test_a_rollout_that_already_waits_for_its_volume(check, spec, outcome):
    live = using_disk()
    meta = {**owned_by("Deployment", "p"), "annotations": {"deployment.kubernetes.io/revision": "2"}}
    newer = api_object("ReplicaSet", "p-2", "shop", meta, spec=live[1]["spec"])
    waiting = pod("p-new", on="b", meta=owned_by("ReplicaSet", "p-2"), status={"phase": "Pending"}, **USES_DISK)
    manifest = live[0] | {"spec": live[0]["spec"] | spec}
    ran = check([*TWO_NODES, *DISK, *live, newer, waiting], manifest)
    assert outcomes(ran)["p"][2] == outcome
    assert all(entry["summary"].startswith("Its pod p-new is on b and waits") for entry in ran.report["pods"])


def test_a_new_node_is_no_help_to_a_pod_whose_volume_is_attached(check):
    live = using_disk(on=("a",))
    ran = check([full_node("a")[0], *DISK, *live, autoscaler_status(3)], updated(live))
    assert outcomes(ran) == {"p": (0, 1, "no")}
    assert "On a new node it would wait for claim data" in ran.report["workloads"][0]["summary"]


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("Deployment", {"replicas": 0}),
        ("StatefulSet", {"replicas": 0}),
        ("ReplicaSet", {"replicas": 0}),
        ("Job", {"suspend": True}),
    ],
)
def test_a_workload_that_is_scaled_to_zero_lets_go_of_its_volume(check, kind, spec):
    holder = using_disk(kind, "q")
    stopped = holder[0] | {"spec": holder[0]["spec"] | spec}
    heir = written("Job", pod_spec=USES_DISK | {"nodeSelector": {HOST: "b"}})
    assert outcomes(check([*TWO_NODES, *DISK, *holder], heir, stopped))["p"] == (1, 1, "fits")


def test_the_replica_that_is_left_after_scaling_down_keeps_the_volume(check):
    holder = using_disk(name="q", on=("a", "b"))
    holder[-1]["status"] = {"phase": "Pending"}
    smaller = holder[0] | {"spec": holder[0]["spec"] | {"replicas": 1}}
    heir = written("Job", pod_spec=USES_DISK | {"nodeSelector": {HOST: "b"}})
    assert outcomes(check([*TWO_NODES, *DISK, *holder], heir, smaller)) == {"p": (0, 1, "no"), "q": (1, 1, "fits")}


@pytest.mark.parametrize(
    ("driver", "evidence", "outcome"),
    [
        ("disk.example", [], "unknown"),
        ("disk.example", [attachment("pv", "a")], "no"),
        ("disk.example", [api_object("CSIDriver", "another.example")], "no"),
        ("ebs.csi.aws.com", [], "no"),
        ("nfs.csi.k8s.io", [], "fits"),
    ],
)
def test_without_its_csi_driver_object_only_evidence_says_that_a_volume_attaches(check, driver, evidence, outcome):
    live = using_disk()
    storage = claim(volume="pv"), volume(csi={"driver": driver, "volumeHandle": "pv"})
    ran = check([*TWO_NODES, *storage, *evidence, *live], updated(live))
    assert outcomes(ran)["p"][2] == outcome
    assert ("the dump holds no csidrivers" in ran.out) == (outcome == "unknown")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_the_uid_of_a_manifest_is_ignored_if_the_dump_has_only_its_pods(check, kind):
    live = workload(kind, on=["a"], requests={"cpu": "1500m"})
    exported = copy.deepcopy(live[0])
    exported["metadata"]["uid"] = "of-another-cluster"
    assert outcomes(check([node("a"), *live[1:]], exported)) == {"p": (1, 1, "fits")}


def test_a_volume_that_is_made_in_a_zone_without_nodes_is_out_of_reach(check):
    key = "topology.disk.example/zone"
    elsewhere = storage_class(
        mode="Immediate", allowedTopologies=[{"matchLabelExpressions": [{"key": key, "values": ["z2"]}]}]
    )
    cluster = node("a", {ZONE: "z1", key: "z1"}), elsewhere
    ran = check(cluster, claim(storageClassName="disk"), written("Deployment", pod_spec=USES_DISK))
    assert outcomes(ran) == {"p": (0, 1, "no")}


def test_a_deeply_nested_manifest_is_refused_in_one_line(unpend, dump, tmp_path):
    path = tmp_path / "pod.json"
    path.write_text(json.dumps(pod() | {"extra": "DEEP"}).replace('"DEEP"', '{"a":' * 600 + "1" + "}" * 600))
    result = unpend("check", "-f", path, "--from", dump(node("a")))
    assert result.code == 2
    assert "nested more deeply than the limit" in result.err


@pytest.mark.parametrize(
    ("objects", "outcome"),
    [
        ([csi_node("a")], "no"),
        ([csi_node("a"), csi_driver("ebs.csi.aws.com")], "unknown"),
        ([csi_node("a", "ebs.csi.aws.com")], "fits"),
    ],
)
def test_a_class_needs_its_driver(check, objects, outcome):
    cluster = [node("a"), storage_class(provisioner="ebs.csi.aws.com"), *objects]
    app = written("Deployment", pod_spec={"volumes": claim_volumes("data")})
    result = check(cluster, claim(storageClassName="disk"), app)
    assert [workload["outcome"] for workload in result.report["workloads"]] == [outcome]


def test_a_pod_whose_claim_has_no_driver_does_not_count_as_placed(check):
    cluster = node("a"), csi_node("a"), csi_driver("another.example"), storage_class(provisioner="ebs.csi.aws.com")
    ran = check(cluster, claim(storageClassName="disk"), written("Deployment", pod_spec=USES_DISK))
    assert outcomes(ran) == {"p": (0, 1, "no")}


@pytest.mark.parametrize(
    ("spec", "sets_partition"), [({}, False), ({"updateStrategy": {"type": "RollingUpdate"}}, True)]
)
def test_a_fix_writes_no_partition_that_the_server_would_fill_in(check, spec, sets_partition):
    stateful_set = written("StatefulSet", pod_spec={"nodeSelector": {"pool": "dtaa"}}, **spec)
    [fix, *_] = check([node("a", {"pool": "data"})], stateful_set).report["pods"][0]["fixes"]
    assert ("partition" in str(fix["changes"])) == sets_partition


def test_a_full_quota_is_given_with_its_figures(check):
    result = check([*TWO_NODES, quota({"requests.cpu": ("2", "2")})], written("Deployment", requests=ONE_CPU))
    assert "requests.cpu (2 of 2 is used, and it needs 1)" in result.out
