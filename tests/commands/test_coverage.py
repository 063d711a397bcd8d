"""Which nodes a DaemonSet misses."""

import pytest

from tests.support.builders import (
    api_object,
    container,
    event,
    node,
    node_affinity,
    owned_by,
    pod,
    states_by_node,
    taint,
    workload,
)

OS = "kubernetes.io/os"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def daemon_set(on=(), requests=None, **pod_spec):
    return workload("DaemonSet", "logs", on=on, pending=0, requests=requests, pod_spec=pod_spec)


def pod_waiting_for(name, requests):
    pin = node_affinity({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]})
    return pod(f"logs-{name}", requests, meta=owned_by("DaemonSet", "logs"), affinity=pin)


@pytest.mark.parametrize(
    ("other", "pod_spec", "state"),
    [
        (node("b"), {}, "covered"),
        (node("b", taints=[taint("t")], allocatable={"pods": "0"}), {}, ["taint", "insufficient:pods"]),
        (node("b", taints=[taint("t", effect="PreferNoSchedule")]), {}, "covered"),
        (node("b", taints=[taint("node.kubernetes.io/unschedulable")], unschedulable=True), {}, "covered"),
        (node("b", taints=[taint("node.kubernetes.io/not-ready")]), {}, ["taint"]),
        (node("b", taints=[taint("node.kubernetes.io/network-unavailable")]), {}, ["taint"]),
        (node("b", taints=[taint("node.kubernetes.io/network-unavailable")]), {"hostNetwork": True}, "covered"),
        (
            node("b", taints=[taint("t", effect="NoExecute")]),
            {"tolerations": [{"key": "t", "tolerationSeconds": 9}]},
            ["taint"],
        ),
        (node("b", taints=[taint("t")]), {"nodeSelector": {OS: "linux"}}, "excluded"),
        (node("b", {OS: "windows"}, taints=[taint("os", "windows")]), {}, "excluded"),
        (node("b", {"eks.amazonaws.com/compute-type": "fargate"}), {}, "excluded"),
        (node("b", taints=[taint("virtual-kubelet.io/provider", "azure")]), {}, "excluded"),
    ],
)
def test_a_node_without_a_pod_is_judged_by_the_next_pod(agents, other, pod_spec, state):
    agent = agents(node("a", {OS: "linux"}), other, *daemon_set(["a"], **pod_spec))["logs"]
    assert states_by_node(agent) == {"a": "covered", "b": state}


@pytest.mark.parametrize(("effect", "state"), [("NoSchedule", "covered"), ("NoExecute", ["taint"])])
def test_a_running_pod_survives_only_a_no_schedule_taint(agents, effect, state):
    agent = agents(node("a", taints=[taint("t", effect=effect)]), *daemon_set(["a"]))["logs"]
    assert states_by_node(agent) == {"a": state}
    assert ("would not be made again" in str(agent["advice"])) == (state == "covered")


def test_a_pod_that_cannot_start_is_a_gap(agents):
    owner, failing = daemon_set(["a"])
    waiting = {"name": "app", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}}
    failing["status"] = {"phase": "Pending", "containerStatuses": [waiting]}
    agent = agents(node("a"), owner, failing)["logs"]
    assert (states_by_node(agent), agent["fixes"]) == ({"a": ["other"]}, [])


def test_a_refusal_by_the_api_server_is_a_gap(agents):
    refusal = 'Error creating: pods "logs-x" is forbidden: violates PodSecurity "baseline:latest": hostPath volumes'
    agent = agents(node("a"), *daemon_set(), event("FailedCreate", refusal, ("DaemonSet", "logs")))["logs"]
    assert states_by_node(agent) == {"a": ["admission"]}


def test_one_fix_serves_all_nodes_and_warns(agents):
    nodes = (
        node("a"),
        node("b", taints=[taint("t")], allocatable={"cpu": "900m"}),
        node("c", taints=[taint(CONTROL_PLANE)]),
    )
    [fix] = agents(*nodes, *daemon_set(["a"], {"cpu": "1"}))["logs"]["fixes"]
    assert fix["title"].count("olerate the taint") == 2
    assert fix["title"].endswith("lower the CPU request from 1000m to 800m")
    assert (fix["risk"], fix["checked"]) == ("high", "the pod then fits all 3 nodes; 100m CPU to spare on b")
    assert sum(effect.startswith("Warning: the taint") for effect in fix["sideEffects"]) == 2


def test_a_health_taint_is_left_to_the_node(agents):
    nodes = node("a", taints=[taint("t")]), node("b", taints=[taint("node.kubernetes.io/not-ready")])
    agent = agents(*nodes, *daemon_set())["logs"]
    assert [(fix["title"], fix["checked"]) for fix in agent["fixes"]] == [
        ("Tolerate the taint t:NoSchedule", "the pod then fits 1 of 2 nodes; it still misses b")
    ]
    assert agent["advice"][0].startswith("Node b is not ready")


def test_no_fix_is_listed_that_leaves_a_healthy_node_out(agents):
    listening = {"containers": [container(ports=[{"hostPort": 80}])]}
    agent = agents(node("a", taints=[taint("t")]), pod("q", on="a", **listening), *daemon_set(**listening))["logs"]
    assert (agent["fixes"], "host port 80" in agent["advice"][0]) == ([], True)


def test_a_quota_must_have_room_for_the_added_pods(agents):
    quota = api_object("ResourceQuota", "team", "shop", spec={"hard": {"pods": "1"}}, status={"used": {"pods": "1"}})
    assert agents(node("a"), node("b", taints=[taint("t")]), quota, *daemon_set(["a"]))["logs"]["fixes"] == []


def test_a_waiting_pod_gets_the_full_search(agents):
    neighbour = workload("Deployment", "web", on=["b"], requests={"cpu": "2"})
    objects = (
        node("a", allocatable={"cpu": "4"}),
        node("b"),
        *neighbour,
        *daemon_set(["a"], {"cpu": "1"}),
        pod_waiting_for("b", {"cpu": "1"}),
    )
    agent = agents(*objects)["logs"]
    assert (states_by_node(agent)["b"], agent["fixes"][0]["title"]) == (["insufficient:cpu"], "Move shop/web-0 off b")


@pytest.mark.parametrize(
    ("ignored", "state"),
    [
        ("logs@pool=gpu", "excluded"),
        ("*@b", "excluded"),
        ("shop/logs@pool", "excluded"),
        ("ds/logs@pool in (gpu)", "excluded"),
        ("other@b", ["taint"]),
        ("logs@a", ["taint"]),
    ],
)
def test_a_gap_can_be_accepted(agents, ignored, state):
    objects = node("a"), node("b", {"pool": "gpu"}, taints=[taint("t")]), *daemon_set(["a"])
    assert states_by_node(agents(*objects, flags=["--ignore", ignored])["logs"]) == {"a": "covered", "b": state}


@pytest.mark.parametrize("arguments", [["--ignore", "logs"], ["--ignore", "logs@a b"], ["ds/other"]])
def test_wrong_usage_exits_with_2(unpend, dump, arguments):
    assert unpend("coverage", "--from", dump(node("a"), *daemon_set()), *arguments).code == 2


def test_a_dump_without_daemon_sets_is_no_all_clear(unpend, dump):
    result = unpend("coverage", "--from", dump(node("a"), *daemon_set(["a"])[1:]))
    assert (result.code, "no daemonsets" in result.out) == (1, True)


def test_fix_by_name_has_the_fix_that_coverage_showed(unpend, dump, agents):
    objects = node("a"), node("b", taints=[taint("t")]), *daemon_set(["a"])
    result = unpend("fix", "ds/logs", "--from", dump(*objects), "-o", "json")
    assert (result.code, result.pods["logs"]["fixes"]) == (1, agents(*objects)["logs"]["fixes"])
    assert unpend("--from", dump(*objects)).code == 0


def test_the_grid_is_split_to_fit(unpend, dump, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    nodes = [node(f"n{number}", {"pool": f"pool-{number}"}, taints=[]) for number in range(6)]
    nodes[3]["spec"]["taints"] = [taint("t")]
    grids = [line.split() for line in unpend("coverage", "--from", dump(*nodes, *daemon_set())).out.splitlines()[2:7]]
    assert (grids[1], grids[4]) == (["shop/logs", "ok", "ok", "ok", "0/1"], ["shop/logs", "ok", "ok"])


def test_a_time_limit_is_lifted_by_a_toleration_that_comes_first(agents):
    limited = [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 9}]
    agent = agents(node("a", taints=[taint("t", effect="NoExecute")]), *daemon_set(["a"], tolerations=limited))["logs"]
    [fix] = agent["fixes"]
    assert fix["title"] == "Tolerate the taint t:NoExecute with no time limit"
    assert [operation["path"] for operation in fix["changes"][0]["patch"]] == ["/spec/template/spec/tolerations/0"]


def test_a_toleration_that_would_open_windows_comes_with_a_selector(agents):
    nodes = [node(system, {OS: system}, taints=[taint("t")]) for system in ("linux", "windows")]
    [fix] = agents(*nodes, *daemon_set())["logs"]["fixes"]
    assert fix["title"] == "Tolerate the taint t:NoSchedule and keep it to Linux nodes"


@pytest.mark.parametrize(
    ("pod_spec", "state"),
    [({"containers": [container(args=["--no-windows"])]}, "excluded"), ({"nodeSelector": {OS: "windows"}}, ["taint"])],
)
def test_only_placement_says_that_an_agent_is_for_windows(agents, pod_spec, state):
    assert states_by_node(agents(node("w", {OS: "windows"}, taints=[taint("t")]), *daemon_set(**pod_spec))["logs"]) == {
        "w": state
    }


def test_a_refused_pod_still_has_its_selector(agents):
    nodes = node("a", {"logs": "yes"}), node("b", {"logs": "yes"}), node("c")
    refused = daemon_set(nodeSelector={"logs": "yes"}, priorityClassName="typo")
    agent = agents(*nodes, api_object("PriorityClass", "other", value=1), *refused)["logs"]
    assert states_by_node(agent) == {"a": ["admission"], "b": ["admission"], "c": "excluded"}
    assert (agent["summary"].endswith("b. There is no PriorityClass typo."), agent["advice"]) == (True, [])


@pytest.mark.parametrize(
    ("wanted", "advice"),
    [
        ({"pool": "Memory"}, ["Its nodeSelector pool=Memory matches no node. Was pool=memory meant, as on a?"]),
        ({OS: "windows"}, []),
    ],
)
def test_a_mistyped_selector_is_pointed_out(agents, wanted, advice):
    agent = agents(node("a", {"pool": "memory", OS: "linux"}), *daemon_set(nodeSelector=wanted))["logs"]
    assert agent["advice"] == advice


def test_the_suggested_flags_accept_every_tainted_pool(agents):
    objects = [node("a"), *(node(name, {"pool": name}, taints=[taint(name)]) for name in "bc"), *daemon_set(["a"])]
    flags = agents(*objects)["logs"]["advice"][-1].partition(": ")[2].split()
    assert states_by_node(agents(*objects, flags=flags)["logs"]) == {"a": "covered", "b": "excluded", "c": "excluded"}


def test_a_fix_says_when_it_opens_an_ignored_node(agents):
    objects = *(node(name, taints=[taint("t")]) for name in "ab"), *daemon_set()
    [fix] = agents(*objects, flags=["--ignore", "logs@b"])["logs"]["fixes"]
    assert "It also gets a pod on b, which you ignore." in fix["sideEffects"]


def test_each_node_has_the_numbers_of_its_own_pod(agents):
    owner, *pods = daemon_set(["a", "b"])
    for daemon_pod, seconds in zip(pods, (3, 600), strict=True):
        daemon_pod["spec"]["tolerations"] = [{"key": "t", "effect": "NoExecute", "tolerationSeconds": seconds}]
    agent = agents(*(node(name, taints=[taint("t", effect="NoExecute")]) for name in "ab"), owner, *pods)["logs"]
    assert [entry["blockers"][0]["detail"].split()[-1] for entry in agent["nodes"]] == ["3s", "600s"]


def test_the_grid_counts_pools_in_order_and_cuts_no_name_that_fits(unpend, dump):
    nodes = [node(pool, {"pool": pool}) for pool in ("p10", "p2")]
    out = unpend("coverage", "--from", dump(*nodes, *workload("DaemonSet", "x" * 60, pending=0))).out
    assert (out.splitlines()[2].split()[1::2], f"shop/{'x' * 60}" in out) == (["p2", "p10"], True)


def test_fix_by_name_sees_a_gap_beside_a_waiting_pod(unpend, dump):
    nodes = node("a", allocatable={"cpu": "900m"}), node("b", taints=[taint("t")])
    path = dump(*nodes, *daemon_set([], {"cpu": "1"}), pod_waiting_for("a", {"cpu": "1"}))
    result = unpend("fix", "ds/logs", "--from", path, "-o", "json")
    assert result.pods["logs"]["fixes"][0]["checked"].startswith("the pod then fits all 2 nodes")
