"""Pod Security's rules. conformance/admission has the rest, but its server is too old for those of 1.35 on."""

import pytest

from tests.support.admission_builders import restricted_spec
from tests.support.builders import container
from unpend.model.kube_versions import KubeVersion
from unpend.simulation.admission.pod_security import Policy, describe_violations, find_violations

ROOT_IN_USER_NAMESPACE = restricted_spec(runAsUser=0, runAsNonRoot=False) | {"hostUsers": False}
UNMASKED = restricted_spec(procMount="Unmasked") | {"hostUsers": False}
NEW_SYSCTL = {"containers": [container()], "securityContext": {"sysctls": [{"name": "net.ipv4.tcp_notsent_lowat"}]}}
WINDOWS = {"os": {"name": "windows"}, "securityContext": {"runAsNonRoot": True}, "containers": [container()]}


@pytest.mark.parametrize(
    ("level", "version", "spec", "checks"),
    [
        ("restricted", 34, restricted_spec(), set()),
        ("restricted", 34, ROOT_IN_USER_NAMESPACE, {"runasuser=0", "runasnonroot != true"}),
        ("restricted", 35, ROOT_IN_USER_NAMESPACE, set()),
        ("baseline", 34, UNMASKED, {"procmount"}),
        ("baseline", 35, UNMASKED, set()),
        ("restricted", 35, UNMASKED, {"procmount"}),
        ("baseline", 36, NEW_SYSCTL, {"forbidden sysctls"}),
        ("baseline", 37, NEW_SYSCTL, set()),
        ("restricted", 25, WINDOWS, set()),
        ("privileged", 34, {"hostPID": True}, set()),
        ("restricted", 34, restricted_spec() | {"volumes": [{"name": "v", "nfs": None}], "hostPID": None}, set()),
    ],
)
def test_rules_depend_on_level_and_version(level, version, spec, checks):
    assert {violation.check for violation in find_violations(Policy(level, version), {"spec": spec})} == checks


@pytest.mark.parametrize(("label", "minor"), [("v1.24", 24), ("latest", 34), ("v1.99", 34), ("", 34)])
def test_a_version_is_at_most_the_servers(label, minor):
    assert Policy.parse("baseline", label, KubeVersion(34, 3)) == ("baseline", minor)


def test_a_refusal_names_what_each_check_found():
    spec = {"hostPID": True, "volumes": [{"name": "logs", "hostPath": {"path": "/"}}]}
    spec["initContainers"] = [container("setup", securityContext={"privileged": True})]
    assert describe_violations(find_violations(Policy("baseline", 34), {"spec": spec})) == (
        "host namespaces (hostPID), privileged containers (container setup) and hostPath volumes (volume logs)"
    )
