"""The benchmark's generators write clusters that unpend reads, and in which it finds what they promise."""

import json

import pytest

from benchmarks import big_cluster, hard_clusters
from unpend.cli.main import run_cli

# For each shape, a small size and the number of stuck pods that it has.
SMALL_DUMPS = {
    "outage": (8, 8),
    "backlog": (1, 1),
    "urgent": (4, 4),
    "apart": (3, 10),
    "roomy": (3, 10),
    "agents": (5, 3),
    "volumes": (20, 2),
    "events": (20, 10),
    "namespaces": (20, 2),
}


@pytest.fixture
def report_of(capsys):
    def run(*arguments):
        assert run_cli([*map(str, arguments), "-o", "json"]) in (0, 1)
        return json.loads(capsys.readouterr().out)

    return run


def test_the_big_cluster_has_one_stuck_pod_for_every_five_nodes(report_of, tmp_path):
    big_cluster.write_dump(25, tmp_path / "dump.json")
    assert len(report_of("why", "--from", tmp_path / "dump.json")["pods"]) == 5


@pytest.mark.parametrize("shape", hard_clusters.DUMPS)
def test_each_hard_dump_has_its_stuck_pods(shape, report_of, tmp_path):
    size, stuck_count = SMALL_DUMPS[shape]
    hard_clusters.write_shape(shape, size, tmp_path / "dump.json")
    assert len(report_of("why", "--from", tmp_path / "dump.json")["pods"]) == stuck_count


@pytest.mark.parametrize("shape", hard_clusters.MANIFESTS)
def test_the_hard_manifests_fit_the_roomy_dump(shape, report_of, tmp_path):
    hard_clusters.write_shape("roomy", 6, tmp_path / "dump.json")
    hard_clusters.write_shape(shape, 6, tmp_path / "manifests.json")
    report = report_of("check", "-f", tmp_path / "manifests.json", "--from", tmp_path / "dump.json")
    assert {workload["outcome"] for workload in report["workloads"]} == {"fits"}
