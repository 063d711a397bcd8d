"""The commands that `unpend coverage` prints close the gaps on a real control plane."""

from conformance.agents import generator
from conformance.agents.sandbox import find_agent_and_node
from conformance.builders.nodes import make_node
from conformance.builders.workloads import make_workload
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.processes import wait_for
from conformance.objects import make, name_of
from conformance.options import read_seed
from conformance.paths import SHIPPED_ROLE

NODES = 8
DAEMON_SETS = 10
SETTLING_SECONDS = 60


def make_operator(name, namespace, image):
    return make_workload("Deployment", name, namespace, {"containers": [{"name": "main", "image": image}]})


def states_of(agent):
    return {node["name"]: node["state"] for node in agent["nodes"]}


def select_pairs(agents, state):
    """Returns the pairs of agent and node that are in this state."""
    return {(name, node["name"]) for name, agent in agents.items() for node in agent["nodes"] if node["state"] == state}


def test_the_policy_gets_erasers_collector_onto_a_tainted_node(sandbox):
    def create_collector(name, label):
        containers = [{"name": "collector", "image": "example.com/collector:v0.5.0"}]
        pod = make("Pod", name, sandbox.namespace, spec={"nodeName": "infra", "containers": containers})
        pod["metadata"]["labels"] = {"name": label}
        return sandbox.api.create(pod)

    operator = make_operator("manager", sandbox.namespace, "example.com/eraser-manager:v0.5.0")
    taint = {"key": "workload", "value": "infra", "effect": "NoExecute"}
    sandbox.create(make_node("plain"), make_node("infra", taints=[taint]), operator)
    with sandbox.start_controllers(), Kubelet(sandbox.plane):
        create_collector("collector-infra-aaaaa", "collector")
        wait_for(
            "the collector to be gone", lambda: not sandbox.api.items("v1", "Pod", sandbox.namespace), SETTLING_SECONDS
        )
        verdicts = {pod["name"]: pod["verdict"] for pod in sandbox.ask_unpend("why")["pods"]}
        assert verdicts["collector-infra-aaaaa"] == "refused"
        agent = sandbox.ask_coverage()["eraser-collector"]
        assert states_of(agent) == {"infra": "blocked", "plain": "covered"}

        [fix] = [fix for fix in agent["fixes"] if fix["changes"][0]["object"]["kind"] == "MutatingAdmissionPolicy"]
        sandbox.shell.run_fix_commands(fix)
        assert (
            taint | {"operator": "Equal"}
            in create_collector("collector-infra-bbbbb", "collector")["spec"]["tolerations"]
        )
        # Its eviction shows that the controller has got as far as the collector.
        create_collector("bystander", "other")
        wait_for("the bystander to be evicted", lambda: "bystander" not in sandbox.list_pods(), SETTLING_SECONDS)
        assert sandbox.list_pods()["collector-infra-bbbbb"]["status"]["phase"] == "Running"
        assert states_of(sandbox.ask_coverage()["eraser-collector"]) == {"infra": "covered", "plain": "covered"}


def test_the_fixes_of_daemon_sets_cover_their_nodes(sandbox):
    def list_running():
        return {find_agent_and_node(pod) for pod in sandbox.list_pods().values() if pod["status"]["phase"] == "Running"}

    dice = generator.make_dice(read_seed(), "fixes")
    nodes = generator.draw_tainted_nodes(dice, NODES)
    for node in nodes:  # no fix is for a node that is unhealthy
        node["spec"] = {"taints": [taint for taint in node["spec"]["taints"] if "kubernetes.io" not in taint["key"]]}
        node["status"].pop("conditions", None)
    cramped = make_node("cramped", "900m", taints=[{"key": "small", "effect": "NoSchedule"}])
    greedy = {"name": "main", "image": "example.com/agent", "resources": {"requests": {"cpu": "1"}}}
    sandbox.create(*nodes, cramped, generator.make_daemon_set("greedy", sandbox.namespace, containers=[greedy]))
    for number in range(DAEMON_SETS):
        spec = generator.draw_placement(dice, nodes)
        spec.pop("nodeName", None)
        sandbox.create(generator.make_daemon_set(f"agent-{number}", sandbox.namespace, **spec))

    with sandbox.plane.start_scheduler(), sandbox.start_controllers(), Kubelet(sandbox.plane):
        covered = select_pairs(sandbox.ask_coverage(), "covered")
        wait_for("the covered nodes to get pods", lambda: covered <= list_running(), SETTLING_SECONDS)
        agents = sandbox.ask_coverage()
        gaps = select_pairs(agents, "blocked")
        agents_with_gaps = {name for name, _ in gaps}
        assert {name for name, agent in agents.items() if agent["fixes"]} == agents_with_gaps
        for name in agents_with_gaps:
            sandbox.shell.run_fix_commands(agents[name]["fixes"][0])
        expected = select_pairs(agents, "covered") | gaps
        wait_for("every gap to close", lambda: list_running() == expected, SETTLING_SECONDS)
        print(f"\n{len(agents_with_gaps)} fixes closed {len(gaps)} gaps")
        wait_for("unpend to see no gap", lambda: not select_pairs(sandbox.ask_coverage(), "blocked"), SETTLING_SECONDS)
    assert ("greedy", name_of(cramped)) in expected


def test_settings_are_read_under_the_shipped_role(sandbox):
    sandbox.plane.kubectl("apply", "-f", SHIPPED_ROLE)
    sandbox.plane.kubectl("create", "clusterrolebinding", sandbox.namespace, "--clusterrole=unpend", "--user=alice")
    trivy = make_operator("manager", sandbox.namespace, "example.com/trivy-operator:0.23.0")
    eraser = make_operator("eraser", sandbox.namespace, "example.com/eraser-manager:v1.4.1")
    settings = {
        "trivy-operator": {"nodeCollector.excludeNodes": "kubernetes.io/hostname=spared"},
        "trivy-operator-config": {},
        "trivy-operator-trivy-config": {"trivy.resources.requests.cpu": "600m"},
        "eraser-manager-config": {"controller_manager_config.yaml": "components: {scanner: {request: {cpu: 100m}}}"},
    }
    sandbox.create(make_node("small", "500m"), make_node("spared"), trivy, eraser)
    for name, data in settings.items():
        sandbox.create(make("ConfigMap", name, sandbox.namespace, data=data))
    agents = sandbox.ask_coverage("alice")
    # With the defaults, it would be the other way round.
    assert states_of(agents["trivy-operator-node-collector"]) == {"small": "blocked", "spared": "excluded"}
    assert states_of(agents["eraser-collector"]) == {"small": "covered", "spared": "covered"}
    assert "were not read" not in str(agents)
