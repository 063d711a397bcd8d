"""Fixes in a namespace that enforces a Pod Security level, and what `check` and `whatif` say there."""

import json

import pytest

from tests.support.admission_builders import (
    CONTAINER_CONTEXT,
    POD_CONTEXT,
    list_titles,
    namespace,
    refusal,
    restricted_spec,
)
from tests.support.builders import container, node, outcomes, pod, timestamp, workload

SETTINGS = "the securityContext that Pod Security level restricted demands"
LOWER = "Lower the Pod Security level of namespace shop to "
TYPO = {"nodeSelector": {"tier": "Web"}}
WEB_NODE = node("a", {"tier": "web"})


@pytest.fixture
def fix(unpend, dump):
    def find_entry(*objects):
        return unpend("fix", "--from", dump(*objects), "-o", "json").report["pods"][0]

    return find_entry


def refused(pod_spec=None):
    return workload("Deployment", pod_spec=pod_spec, pending=0)


def test_the_patch_sets_only_what_is_missing(fix):
    spec = {
        "securityContext": {"fsGroup": 1, "runAsNonRoot": True},
        "containers": [container(securityContext={"capabilities": {"drop": ["NET_RAW"]}})],
    }
    entry = fix(namespace("restricted"), node("a"), *refused(spec), refusal())
    assert list_titles(entry) == [f"Set {SETTINGS}", f"{LOWER}baseline"]
    patch = entry["fixes"][0]["changes"][0]["patch"]
    assert {item["path"].removeprefix("/spec/template/spec/"): item["value"] for item in patch} == {
        "containers/0/securityContext/allowPrivilegeEscalation": False,
        "containers/0/securityContext/capabilities/drop/-": "ALL",
        "securityContext/seccompProfile": {"type": "RuntimeDefault"},
    }
    assert entry["advice"] == []


def test_overruling_the_author_is_said(fix):
    spec = restricted_spec(allowPrivilegeEscalation=True)
    best = fix(namespace("restricted"), node("a"), *refused(spec), refusal())["fixes"][0]
    assert best["risk"] == "high"
    assert "overrules allowPrivilegeEscalation in container app" in str(best["sideEffects"])


@pytest.mark.parametrize(
    ("spec", "level"),
    [
        ({"hostNetwork": True}, "privileged"),
        ({"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]}, "privileged"),
        (restricted_spec(capabilities={"add": ["CHOWN"]}), "baseline"),
        (restricted_spec(runAsUser=0), "baseline"),
    ],
)
def test_what_the_pod_needs_is_never_removed(fix, spec, level):
    spec = {"containers": [container()]} | spec
    spec["containers"] = [*spec["containers"], container("plain")]
    [only] = fix(namespace("restricted"), node("a"), *refused(spec), refusal("plain"))["fixes"]
    assert (only["title"], only["risk"]) == (LOWER + level, "high")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Job"])
def test_a_fix_that_makes_new_pods_meets_the_level(fix, kind):
    titles = list_titles(fix(namespace("restricted"), WEB_NODE, *workload(kind, pod_spec=TYPO)))
    assert titles[0] == f"Correct the nodeSelector tier=Web to tier=web and set {SETTINGS}"


def test_a_bare_pod_is_not_deleted_for_one_that_would_be_refused(fix):
    assert SETTINGS in list_titles(fix(namespace("restricted"), WEB_NODE, pod(**TYPO)))[0]
    assert SETTINGS not in list_titles(fix(namespace("restricted"), WEB_NODE, pod(**TYPO, **restricted_spec())))[0]


def test_a_fix_that_needs_no_new_pod_stays(fix):
    entry = fix(namespace("restricted"), node("a", unschedulable=True), *workload("StatefulSet"))
    assert list_titles(entry)[0] == "Uncordon node a"


def test_a_pod_that_could_not_come_back_is_not_moved(fix):
    objects = [
        WEB_NODE,
        node("b"),
        *workload("Deployment", "other", on=["a"], requests={"cpu": "1500m"}),
        *workload("Deployment", requests={"cpu": "1500m"}, pod_spec={"nodeSelector": {"tier": "web"}}),
    ]
    assert '"evict"' in json.dumps(fix(*objects))
    assert '"evict"' not in json.dumps(fix(namespace("restricted"), *objects))


def test_a_refusal_tells_the_level_where_no_label_does(fix):
    assert list_titles(fix(node("a"), *refused(), refusal())) == [f"Set {SETTINGS}"]
    assert list_titles(fix(namespace(), node("a"), *refused(), refusal()))[1] == f"{LOWER}baseline"


def test_a_violating_pod_that_is_newer_than_a_refusal_is_exempt(fix):
    *controllers, waiting = workload("Deployment", pod_spec=TYPO)
    waiting["metadata"]["creationTimestamp"] = timestamp(5)
    earlier = refusal(about=("ReplicaSet", "other"))
    assert SETTINGS not in list_titles(fix(namespace("restricted"), WEB_NODE, *controllers, waiting, earlier))[0]


def test_fields_that_a_webhook_fills_in_need_no_patch(fix):
    *controllers, waiting = workload("Deployment", pod_spec=TYPO)
    waiting["spec"] |= restricted_spec()
    assert SETTINGS not in list_titles(fix(namespace("restricted"), WEB_NODE, *controllers, waiting))[0]


@pytest.mark.parametrize(("context", "is_patched"), [(CONTAINER_CONTEXT, True), ({"privileged": True}, False)])
def test_an_injected_sidecar_is_judged_too(fix, context, is_patched):
    own = container(securityContext=CONTAINER_CONTEXT | POD_CONTEXT)
    *controllers, waiting = workload("Deployment", pod_spec=TYPO | {"containers": [own]})
    waiting["spec"]["initContainers"] = [container("proxy", securityContext=context)]
    titles = list_titles(fix(namespace("restricted"), WEB_NODE, *controllers, waiting))
    assert (SETTINGS in titles[0]) == is_patched
    assert "Correct the nodeSelector tier=Web to tier=web" not in titles


def test_no_patch_helps_a_sidecar_that_only_the_refusal_shows(fix):
    entry = fix(namespace("restricted"), node("a"), *refused(), refusal("proxy"))
    assert list_titles(entry) == [f"{LOWER}baseline"]


@pytest.mark.parametrize("is_update", [False, True])
@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job"])
def test_check_foresees_the_refusal_and_gives_the_patch(unpend, dump, kind, is_update):
    live = workload(kind, on=["a"], pod_spec=restricted_spec()) if is_update else []
    written = workload(kind, requests={"cpu": "100m"})[0]
    cluster = dump(namespace("restricted"), node("a"), *live)
    ran = unpend("check", "-f", dump(written, name="app.json"), "--from", cluster, "-o", "json")
    assert (ran.code, outcomes(ran)["p"][2]) == (1, "no")
    assert f"Set {SETTINGS}" in ran.out


def test_check_judges_the_whole_manifest_of_a_bare_pod(unpend, dump):
    written = pod(volumes=[{"name": "share", "nfs": {"server": "nfs.example.invalid"}}], **restricted_spec())
    ran = unpend("check", "-f", dump(written, name="app.json"), "--from", dump(namespace("restricted"), node("a")))
    assert ran.code == 1
    assert "volume share" in " ".join(ran.out.split())


def test_check_passes_what_needs_no_new_pod(unpend, dump):
    live = workload("Deployment", on=["a"])
    cluster = dump(namespace("restricted"), node("a"), *live)
    assert unpend("check", "-f", dump(live[0], name="app.json"), "--from", cluster).code == 0


def test_whatif_foresees_the_refusal_from_a_snapshot_too(unpend, dump, tmp_path):
    objects = workload("Deployment", on=["a"])
    profile = {"container.apparmor.security.beta.kubernetes.io/app": "unconfined"}
    objects[0]["spec"]["template"]["metadata"]["annotations"] = profile
    source = dump(namespace("baseline"), node("a"), node("b"), *objects)
    unpend("snapshot", tmp_path / "saved.json", "--from", source)
    for path in (source, tmp_path / "saved.json"):
        ran = unpend("whatif", "--drain", "a", "--from", path, "-o", "json")
        assert outcomes(ran)["p"] == (0, 1, "no")
        assert "AppArmor" in ran.out


def test_a_refused_daemon_set_gets_the_patch_in_coverage(agents):
    objects = workload("DaemonSet", pending=0)
    objects[0]["status"] = {"desiredNumberScheduled": 1, "observedGeneration": 1}
    agent = agents(namespace("restricted"), node("a"), *objects, refusal(about=("DaemonSet", "p")))["p"]
    assert list_titles(agent) == [f"Set {SETTINGS}"]


def test_a_live_bare_pod_is_judged_by_its_volumes_too(fix):
    waiting = pod(volumes=[{"name": "share", "nfs": {"server": "nfs.example.invalid"}}], **restricted_spec(), **TYPO)
    titles = list_titles(fix(namespace("restricted"), WEB_NODE, waiting))
    assert titles
    assert "Correct the nodeSelector tier=Web to tier=web" not in titles


@pytest.mark.parametrize(
    ("labels", "template", "outcome"),
    [({}, {}, "unknown"), ({}, restricted_spec(), "no"), ({"node.openshift.io/os_id": "rhcos"}, {}, "fits")],
)
def test_check_minds_what_fills_in_the_fields_of_other_pods(unpend, dump, labels, template, outcome):
    other = workload("Deployment", "other", on=["a"], pod_spec=template)
    other[-1]["spec"] |= restricted_spec()
    cluster = dump(namespace("restricted"), node("a", labels), *other)
    ran = unpend("check", "-f", dump(workload("Deployment")[0], name="app.json"), "--from", cluster, "-o", "json")
    assert outcomes(ran)["p"][2] == outcome
