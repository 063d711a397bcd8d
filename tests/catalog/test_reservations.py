"""What the kubelet reserves on each cloud platform."""

import pytest

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.reservations import make_reservation_rule
from unpend.model.kube_versions import KubeVersion


@pytest.mark.parametrize(
    ("name", "minor", "max_pods", "expected"),
    [
        ("m5.large", 34, None, (70, 674, 29)),
        ("m5.large", 34, 110, (70, 1565, 110)),
        ("m5.4xlarge", 34, None, (110, 1565, 110)),
        ("m5.8xlarge", 34, None, (150, 2929, 234)),
        ("m5.16xlarge", 34, None, (230, 3105, 250)),
        ("e2-medium", 34, None, (1060, 1124, 110)),
        ("n1-standard-1", 34, None, (60, 1060, 110)),
        ("custom-1-768", 34, None, (60, 355, 110)),
        ("e2-standard-4", 36, None, (80, 2762, 110)),
        ("n2-standard-64", 36, None, (230, 12265, 110)),
        ("e2-standard-4", 37, 32, (80, 1080, 32)),
        ("Standard_D2s_v5", 29, 30, (100, 750, 30)),
        ("Standard_D2s_v5", 29, 250, (100, 2148, 250)),
        ("Standard_DS2_v2", 28, None, (100, 2388, 110)),
    ],
)
def test_reserved_millicores_mebibytes_and_pod_limit_follow_the_platforms_formula(name, minor, max_pods, expected):
    machine = MachineCatalog().find(name)
    cpu, memory, pods = make_reservation_rule(machine.platform, KubeVersion(minor, 0), max_pods)(machine)
    assert (cpu, memory >> 20, pods) == expected


def test_the_cpu_of_aks_follows_its_published_table():
    machines = [MachineCatalog().find(f"Standard_D{cores}s_v5") for cores in (2, 4, 8, 16, 32, 64)]
    assert [make_reservation_rule("aks", None)(machine).cpu for machine in machines] == [100, 140, 180, 260, 420, 740]


def test_other_platforms_reserve_nothing():
    assert make_reservation_rule("", None, 40)(MachineCatalog().find("cx23")) == (0, 0, 40)
