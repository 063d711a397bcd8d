"""From a template to the pod that the API server stores."""

import pytest

from tests.support.builders import api_object, container, expression
from unpend.cluster.cluster import Cluster
from unpend.model.documents import from_document
from unpend.model.objects.workloads import Deployment
from unpend.model.patches import PatchError, apply_patch, compute_patch
from unpend.model.requests import compute_requests
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers.pod_templates import build_pod_from_template
from unpend.simulation.rollout_limits import RolloutLimits
from unpend.sources.dumps.dump_reader import read_dumps


@pytest.fixture
def admit(dump):
    def make(*objects, resources=None, **spec):
        cluster = Cluster(read_dumps([str(dump(*objects))]))
        spec = {"containers": [{**container(), "resources": resources or {}}], **spec}
        pod = build_pod_from_template(cluster, {"spec": spec}, "shop", "1")
        quotas.check_quotas(cluster, pod)
        return pod

    return make


def limit_range(**limit):
    return api_object("LimitRange", "range", "shop", spec={"limits": [{"type": "Container", **limit}]})


def quota(hard, **spec):
    return api_object(
        "ResourceQuota", "q", "shop", spec={"hard": hard, **spec}, status={"used": dict.fromkeys(hard, "1")}
    )


@pytest.mark.parametrize(
    ("objects", "resources", "cpu"),
    [
        pytest.param([], {"limits": {"cpu": "2"}}, 2000, id="a limit gives the request"),
        pytest.param(
            [limit_range(defaultRequest={"cpu": "1"})], {"limits": {"cpu": "2"}}, 2000, id="before a LimitRange"
        ),
        pytest.param(
            [limit_range(defaultRequest={"cpu": "1"}, default={"cpu": "3"})], {}, 1000, id="a default request"
        ),
        pytest.param([limit_range(max={"cpu": "3"}, min={"cpu": "1"})], {}, 3000, id="which falls back to the maximum"),
    ],
)
def test_a_missing_request_gets_its_default(admit, objects, resources, cpu):
    assert compute_requests(admit(*objects, resources=resources))["cpu"] == cpu


def test_classes_are_applied(admit):
    runtime = api_object(
        "RuntimeClass", "vm", overhead={"podFixed": {"cpu": "250m"}}, scheduling={"nodeSelector": {"vm": "y"}}
    )
    pod = admit(runtime, api_object("PriorityClass", "usual", value=7, globalDefault=True), runtimeClassName="vm")
    assert (compute_requests(pod)["cpu"], pod.spec.node_selector, pod.spec.priority) == (250, {"vm": "y"}, 7)


def test_host_networking_claims_the_container_ports(admit):
    pod = admit(containers=[container(ports=[{"containerPort": 53}])], hostNetwork=True)
    assert pod.spec.containers[0].ports[0].host_port == 53


@pytest.mark.parametrize(
    ("objects", "spec", "refusal"),
    [
        (
            [limit_range(default={"cpu": "1"})],
            {"resources": {"requests": {"cpu": "2"}}},
            "more cpu than its limit of 1",
        ),
        ([limit_range(max={"cpu": "1"})], {"resources": {"limits": {"cpu": "2"}}}, "a cpu limit of at most 1"),
        (
            [limit_range(maxLimitRequestRatio={"cpu": "2"})],
            {"resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "2100m"}}},
            "at most 2 times the request",
        ),
        ([], {"priorityClassName": "high"}, "there is no PriorityClass high"),
        ([], {"runtimeClassName": "vm"}, "there is no RuntimeClass vm"),
        ([quota({"limits.cpu": "9"})], {}, "requires every container to set limits.cpu"),
        ([quota({"requests.cpu": "2"})], {"resources": {"requests": {"cpu": "1001m"}}}, "no room in requests.cpu"),
        ([quota({"pods": "1"}, scopes=["BestEffort"])], {}, "no room in pods"),
    ],
)
def test_a_refusal_says_why(admit, objects, spec, refusal):
    with pytest.raises(AdmissionError, match=refusal):
        admit(*objects, **spec)


def test_a_quota_counts_only_the_pods_in_its_scopes(admit):
    high = {"matchExpressions": [{**expression("", "In", "high"), "scopeName": "PriorityClass"}]}
    full = [quota({"pods": "1"}, scopeSelector=high), api_object("PriorityClass", "high", value=1)]
    assert admit(*full).spec.priority == 0
    with pytest.raises(AdmissionError):
        admit(*full, priorityClassName="high")


@pytest.mark.parametrize(
    ("replicas", "update", "limits"),
    [
        (3, None, (4, 3)),
        (10, None, (13, 8)),
        (4, {"maxSurge": 2, "maxUnavailable": "50%"}, (6, 2)),
        (3, {"maxSurge": 0, "maxUnavailable": "10%"}, (3, 2)),
    ],
)
def test_surge_rounds_up_and_unavailability_down(replicas, update, limits):
    spec = {"replicas": replicas, "strategy": {"rollingUpdate": update}}
    assert (
        RolloutLimits.from_deployment(from_document(api_object("Deployment", "d", "shop", spec=spec), Deployment))
        == limits
    )


def test_a_difference_is_a_patch_that_leaves_the_original_alone():
    before = {"a/b": [1, {"x": 1}], "gone": 1, "list": [1]}
    after = {"a/b": [1, {"x": 2}], "new~": {}, "list": [1, 2]}
    assert apply_patch(before, list(compute_patch(before, after))) == after
    assert before["a/b"][1] == {"x": 1}
    with pytest.raises(PatchError):
        apply_patch(before, [{"op": "add", "path": "/absent/x", "value": 1}])
