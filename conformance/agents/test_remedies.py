"""The commands that `unpend coverage` prints close the gaps on a real control plane."""

from pathlib import Path

from conformance.agents import generator
from conformance.agents.site import SEED, place_of
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.processes import wait_for
from conformance.objects import make, name_of

SHIPPED_ROLE = Path(__file__).parents[2] / "deploy/clusterrole.yaml"
NODES, DAEMON_SETS = 8, 10
SETTLING_SECONDS = 60


def node(name, cpu="4", taints=()):
    room = {"cpu": cpu, "memory": "8Gi", "pods": "110"}
    manifest = make("Node", name, spec={"taints": list(taints)}, status={"allocatable": room})
    manifest["metadata"]["labels"] = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    return manifest


def operator(site, image):
    manifest = generator.make_daemon_set("manager", site.namespace, containers=[{"name": "main", "image": image}])
    del manifest["spec"]["updateStrategy"]
    return manifest | {"kind": "Deployment"}


def states(agent):
    return {one["name"]: one["state"] for one in agent["nodes"]}


def test_the_policy_gets_erasers_collector_onto_a_tainted_node(site):
    def collector(name, label):
        containers = [{"name": "collector", "image": "example.com/collector:v0.5.0"}]
        pod = make("Pod", name, site.namespace, spec={"nodeName": "infra", "containers": containers})
        pod["metadata"]["labels"] = {"name": label}
        return site.api.create(pod)

    taint = {"key": "workload", "value": "infra", "effect": "NoExecute"}
    site.create(node("plain"), node("infra", taints=[taint]), operator(site, "example.com/eraser-manager:v0.5.0"))
    with site.controllers(), Kubelet(site.plane):
        collector("collector-infra-aaaaa", "collector")
        wait_for("the collector to be gone", lambda: not site.api.items("v1", "Pod", site.namespace), SETTLING_SECONDS)
        verdicts = {one["name"]: one["verdict"] for one in site.ask("why")["pods"]}
        assert verdicts["collector-infra-aaaaa"] == "refused"
        agent = site.coverage()["eraser-collector"]
        assert states(agent) == {"infra": "blocked", "plain": "covered"}

        [fix] = [one for one in agent["fixes"] if one["changes"][0]["object"]["kind"] == "MutatingAdmissionPolicy"]
        site.carry_out(fix)
        assert taint | {"operator": "Equal"} in collector("collector-infra-bbbbb", "collector")["spec"]["tolerations"]
        # Its eviction shows that the controller has got as far as the collector.
        collector("bystander", "other")
        wait_for("the bystander to be evicted", lambda: "bystander" not in site.pods(), SETTLING_SECONDS)
        assert site.pods()["collector-infra-bbbbb"]["status"]["phase"] == "Running"
        assert states(site.coverage()["eraser-collector"]) == {"infra": "covered", "plain": "covered"}


def test_the_fixes_of_daemon_sets_cover_their_nodes(site):
    def running():
        return {place_of(pod) for pod in site.pods().values() if pod["status"]["phase"] == "Running"}

    def nodes_that_are(*wanted):
        return {(name, at) for name, agent in found.items() for at, state in states(agent).items() if state in wanted}

    dice = generator.dice_for(SEED, "fixes")
    nodes = generator.make_fleet(dice, NODES)
    for one in nodes:  # no fix is for a node that is unhealthy
        one["spec"] = {"taints": [each for each in one["spec"]["taints"] if "kubernetes.io" not in each["key"]]}
        one["status"].pop("conditions", None)
    cramped = node("cramped", "900m", [{"key": "small", "effect": "NoSchedule"}])
    greedy = {"name": "main", "image": "example.com/agent", "resources": {"requests": {"cpu": "1"}}}
    site.create(*nodes, cramped, generator.make_daemon_set("greedy", site.namespace, containers=[greedy]))
    for number in range(DAEMON_SETS):
        spec = generator.placement(dice, nodes)
        spec.pop("nodeName", None)
        site.create(generator.make_daemon_set(f"agent-{number}", site.namespace, **spec))

    scheduler = site.plane.start_scheduler()
    try:
        with site.controllers(), Kubelet(site.plane):
            found = site.coverage()
            wait_for("the covered nodes to get pods", lambda: nodes_that_are("covered") <= running(), SETTLING_SECONDS)
            found = site.coverage()
            gapped = {name for name, _ in nodes_that_are("blocked")}
            assert {name for name, agent in found.items() if agent["fixes"]} == gapped
            for name in gapped:
                site.carry_out(found[name]["fixes"][0])
            wanted = nodes_that_are("covered", "blocked")
            wait_for("every gap to close", lambda: running() == wanted, SETTLING_SECONDS)
            print(f"\n{len(gapped)} fixes closed {len(nodes_that_are('blocked'))} gaps")

            def all_clear():
                return all("blocked" not in states(agent).values() for agent in site.coverage().values())

            wait_for("unpend to see no gap", all_clear, SETTLING_SECONDS)
    finally:
        scheduler.stop()
    assert ("greedy", name_of(cramped)) in wanted


def test_settings_are_read_under_the_shipped_role(site):
    site.plane.kubectl("apply", "-f", SHIPPED_ROLE)
    site.plane.kubectl("create", "clusterrolebinding", site.namespace, "--clusterrole=unpend", "--user=alice")
    trivy, eraser = (operator(site, f"example.com/{one}") for one in ("trivy-operator:0.23.0", "eraser-manager:v1.4.1"))
    eraser["metadata"]["name"] = "eraser"
    settings = {
        "trivy-operator": {"nodeCollector.excludeNodes": "kubernetes.io/hostname=spared"},
        "trivy-operator-config": {},
        "trivy-operator-trivy-config": {"trivy.resources.requests.cpu": "600m"},
        "eraser-manager-config": {"controller_manager_config.yaml": "components: {scanner: {request: {cpu: 100m}}}"},
    }
    site.create(node("small", "500m"), node("spared"), trivy, eraser)
    for name, data in settings.items():
        metadata = {"name": name, "namespace": site.namespace}
        site.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    found = site.coverage("alice")
    # With the defaults, it would be the other way round.
    assert states(found["trivy-operator-node-collector"]) == {"small": "blocked", "spared": "excluded"}
    assert states(found["eraser-collector"]) == {"small": "covered", "spared": "covered"}
    assert "were not read" not in str(found)
