"""After any run of `with_pods` and `with_objects`, a cluster answers as one that is indexed from scratch does."""

from collections import Counter
from itertools import count
from random import Random

import pytest

from tests.support.builders import (
    ZONE,
    affinity_term,
    api_object,
    claim_volumes,
    container,
    node,
    pod,
    pod_anti_affinity,
    taint,
)
from unpend.cluster.cluster import Cluster
from unpend.cluster.inventory import Inventory
from unpend.model.documents import from_document
from unpend.model.meta import ConfigMap
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.model.selectors import Requirement

NAMESPACES = ("shop", "lab")
APPS = ("web", "db", "cache")
ZONES = ("z1", "z2")
PRIORITIES = (0, 10, 20)
HOST_PORTS = (80, 443)
CLAIM_NAMES = ("data", "logs")
CONFIG_MAP_NAMES = ("a", "b", "c")
INLINE_DISK = {"name": "disk", "gcePersistentDisk": {"pdName": "disk"}}


class RandomCluster:
    """A cluster that changes at random, beside plain lists of what it should hold."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.pod_numbers = count()
        self.nodes = [self.make_node(position) for position in range(4)]
        self.pods = self.make_pods(20)
        self.config_maps = {}
        self.cluster = self.rebuild()

    def rebuild(self):
        config_maps = list(self.config_maps.values())
        return Cluster(Inventory({"Node": list(self.nodes), "Pod": list(self.pods), "ConfigMap": config_maps}))

    def make_node(self, position):
        """Its name sorts by its position, so that node sets mean the same in both clusters."""
        choose = self.random.choice
        document = node(
            f"n{position:03}",
            choose([{}, *({ZONE: zone} for zone in ZONES)]),
            {"cpu": choose(["1", "2", "8"])},
            taints=choose([[], [taint("gpu")], [taint("spot")]]),
            unschedulable=choose([False, False, True]),
        )
        return from_document(document, Node)

    def make_pods(self, number):
        return [self.make_pod() for _ in range(number)]

    def make_pod(self):
        choose = self.random.choice
        ports = choose([[], [{"hostPort": choose(HOST_PORTS)}]])
        document = pod(
            f"p{next(self.pod_numbers)}",
            on=choose(self.nodes).name,
            namespace=choose(NAMESPACES),
            labels={"app": choose(APPS)},
            containers=[container(requests={"cpu": choose(["0", "100m", "500m"])}, ports=ports)],
            priority=choose(PRIORITIES),
            affinity=choose(
                [{}, pod_anti_affinity(affinity_term(app=choose(APPS))), pod_anti_affinity(affinity_term())]
            ),
            volumes=choose([[], claim_volumes(choose(CLAIM_NAMES)), [INLINE_DISK]]),
        )
        return from_document(document, Pod)

    def change(self):
        self.random.choice([self.change_pods, self.change_pods, self.change_nodes, self.change_config_map])()

    def change_pods(self):
        # A small change is merged with a small one before it, but gets a layer of its own after a large one.
        added = self.make_pods(self.random.choice([0, 1, 3, 40]))
        removed = self.random.sample(self.pods, min(self.random.choice([0, 1, 10]), len(self.pods)))
        self.pods = [kept for kept in self.pods if kept not in removed] + added
        self.cluster = self.cluster.with_pods(added, removed)

    def change_nodes(self):
        """Replaces one node, and may add another."""
        position = self.random.randrange(len(self.nodes))
        self.nodes[position] = self.make_node(position)
        stored = [self.nodes[position]]
        if self.random.random() < 0.5:
            self.nodes.append(self.make_node(len(self.nodes)))
            stored.append(self.nodes[-1])
        self.cluster = self.cluster.with_objects(stored)

    def change_config_map(self):
        name = self.random.choice(CONFIG_MAP_NAMES)
        if name in self.config_maps and self.random.random() < 0.5:
            self.cluster = self.cluster.with_objects(deleted=[self.config_maps.pop(name)])
        else:
            self.config_maps[name] = from_document(api_object("ConfigMap", name, "shop"), ConfigMap)
            self.cluster = self.cluster.with_objects([self.config_maps[name]])


def ask_about_objects(cluster):
    return {
        "nodes": set(cluster.all(Node)),
        "config maps": set(cluster.all(ConfigMap)),
        "by name": [cluster.get(ConfigMap, name, "shop") for name in CONFIG_MAP_NAMES],
    }


def ask_about_nodes(nodes):
    operators = ("In", "NotIn")
    return {
        "order": list(nodes),
        "positions": nodes.position,
        "zones": nodes.by_label(ZONE),
        "taints": nodes.by_taints,
        "cordoned": nodes.cordoned,
        "matches": [nodes.match_requirement(Requirement(ZONE, operator, ZONES[:1])) for operator in operators],
    }


def ask_about_cpu(free_resources):
    nodes = free_resources.nodes
    node_sets = [nodes.all, *nodes.by_label(ZONE).domains.values()]
    return {
        "amounts": [free_resources.amount_on("cpu", position) for position in range(len(nodes))],
        "short": [free_resources.nodes_short_of("cpu", amount) for amount in (0, 500, 1000, 5000)],
        "most": {among: free_resources.node_with_most("cpu", among) for among in node_sets},
    }


def ask_about_pods(cluster):
    """The order of the pods in an answer may differ, so they are counted."""
    assigned = cluster.assigned_pods
    answers = {"inline disks": Counter(assigned.pods_with_inline_disks), "free": ask_about_cpu(assigned.free_resources)}
    for position in range(len(cluster.nodes)):
        answers["on node", position] = Counter(assigned.on_node(position))
    for app in APPS:
        selector = (Requirement("app", "In", (app,)),)
        answers["matching", app] = Counter(
            match for namespace in assigned.namespaces for match in assigned.find_matching(namespace, selector)
        )
        answers["repelling", app] = Counter(owner for owner, _ in assigned.find_anti_affinity_candidates({"app": app}))
    for port in HOST_PORTS:
        answers["port", port] = Counter(assigned.find_by_host_port(port))
    for name in CLAIM_NAMES:
        answers["claim", name] = Counter(assigned.find_by_claim_name(name))
    for priority in PRIORITIES:
        evictable, free_resources = assigned.find_lower_priority(priority)
        answers["evictable", priority] = {position: set(pods) for position, pods in evictable.items()}
        answers["free after eviction", priority] = ask_about_cpu(free_resources)
    return answers


def ask_everything(cluster):
    answers = ask_about_objects(cluster) | ask_about_nodes(cluster.nodes) | ask_about_pods(cluster)
    return answers | {"allocatable": ask_about_cpu(cluster.allocatable)}


@pytest.mark.parametrize("seed", range(20))
def test_every_copy_answers_as_a_rebuilt_cluster_does(seed):
    changing = RandomCluster(seed)
    history = []
    for _ in range(20):
        changing.change()
        history.append((changing.cluster, changing.rebuild()))
    # Indexes are built on first use, so neither later changes nor the order of the questions may matter.
    changing.random.shuffle(history)
    for changed, rebuilt in history:
        assert ask_everything(changed) == ask_everything(rebuilt)
