"""What is listed for a workload: its fixes, or advice on why there are none."""

from tests.fixes.helpers import DEMO_CLUSTERS, read_demo_entry
from tests.support.builders import container, node, taint, workload


def test_a_missing_owner_is_named_and_its_pod_is_not_edited(entry):
    reported = entry(node("a", taints=[taint("t")]), workload("Deployment")[-1])
    assert reported["fixes"] == []
    assert reported["advice"] == [
        (
            "Its owner, ReplicaSet p-1, is missing from what was read, so no change to it can be given. "
            "In simulation it works to tolerate the taint t:NoSchedule."
        )
    ]


def test_the_closest_attempt_is_named_when_nothing_works(entry):
    ports = {"containers": [container(ports=[{"hostPort": 80}])], "hostNetwork": True}
    reported = entry(node("a", taints=[taint("t")]), *workload("Deployment", replicas=2, pod_spec=ports))
    assert reported["fixes"] == []
    assert "The closest is to tolerate the taint t:NoSchedule" in reported["advice"][-1]
    assert "1 pod would still wait" in reported["advice"][-1]


def test_a_partition_is_named_as_the_obstacle(entry):
    objects = workload("StatefulSet", updateStrategy={"type": "RollingUpdate", "rollingUpdate": {"partition": 2}})
    assert "partition of 2 keeps p-0" in entry(node("a", taints=[taint("t")]), *objects)["advice"][-1]


def test_pick_keeps_one_fix_or_refuses(unpend):
    path = DEMO_CLUSTERS / "trivy-collector.json"
    second = read_demo_entry(unpend, "trivy-collector")["fixes"][1]
    assert unpend("fix", "--from", path, "--pick", second["id"], "-o", "json").report["pods"][0]["fixes"] == [second]
    assert unpend("fix", "--from", path, "--pick", "00000000").code == 2
