"""Generated pods, judged by unpend and by the API server in a dry run. Both must name the same checks."""

import pytest

from conformance.admission.generator import draw_pod
from conformance.control_plane.api import ApiError
from conformance.objects import make
from unpend.catalog.admission.plugins import ENFORCE_LABEL, POD_SECURITY_REFUSAL
from unpend.catalog.admission.pod_security import CHECKS, ENFORCE_VERSION_LABEL
from unpend.fixes.moves.pod_security import build_security_patch
from unpend.messages.signatures.pod_security import parse_objections
from unpend.model.kube_versions import KubeVersion
from unpend.model.patches import apply_patch
from unpend.simulation.admission.pod_security import Policy, find_violations

PODS = [draw_pod(seed) for seed in range(400)]
# A rule changes between each of these and the next. The last is newer than the server.
VERSIONS = ("v1.7", "v1.18", "v1.21", "v1.22", "v1.24", "v1.26", "v1.28", "v1.30", "v1.31", "v1.33", "latest", "v1.99")


def create_namespace(plane, name, level, version):
    namespace = make("Namespace", name)
    namespace["metadata"]["labels"] = {ENFORCE_LABEL: level, ENFORCE_VERSION_LABEL: version}
    plane.api.create(namespace)
    return Policy.from_labels(namespace["metadata"]["labels"], KubeVersion.parse(plane.release))


def ask_server(plane, namespace, pod):
    """The checks that fail. Any other refusal is an error."""
    try:
        plane.api.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All&fieldValidation=Strict", pod)
    except ApiError as error:
        if POD_SECURITY_REFUSAL not in str(error):
            raise
        objections = str(error).partition(POD_SECURITY_REFUSAL)[2].partition(": ")[2]
        return {objection.check for objection in parse_objections(objections)}
    return set()


def list_failed_checks(policy, pod):
    return {violation.check for violation in find_violations(policy, pod)}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("level", ["baseline", "restricted"])
def test_the_same_checks_fail(plane, level, version):
    namespace = f"{level}-{version}".replace(".", "-")
    policy = create_namespace(plane, namespace, level, version)
    latest = policy._replace(version=KubeVersion.parse(plane.release).minor)
    # For a pinned version: a share of the pods, and some of those for which unpend thinks that the pin matters.
    sensitive = [pod for pod in PODS if list_failed_checks(policy, pod) != list_failed_checks(latest, pod)]
    pods = PODS if version == "latest" else PODS[VERSIONS.index(version) :: 6] + sensitive[:25]
    verdicts = [ask_server(plane, namespace, pod) for pod in pods]
    for pod, verdict in zip(pods, verdicts, strict=True):
        assert list_failed_checks(policy, pod) == verdict, pod
    assert set() in verdicts
    if version == "latest":
        only_in_baseline = {"hostpath volumes", "non-default capabilities"}
        assert set().union(*verdicts) >= (only_in_baseline if level == "baseline" else CHECKS.keys() - only_in_baseline)


@pytest.mark.parametrize("version", ["v1.24", "latest"])
def test_every_patched_pod_is_admitted(plane, version):
    namespace = f"patched-{version}".replace(".", "-")
    policy = create_namespace(plane, namespace, "restricted", version)
    patched = [
        apply_patch(pod, build_security_patch(violations, pod, ("spec",)))
        for pod in PODS
        if (violations := find_violations(policy, pod)) and all(violation.cure for violation in violations)
    ]
    assert len(patched) > 50
    for pod in patched:
        assert ask_server(plane, namespace, pod) == set(), pod
