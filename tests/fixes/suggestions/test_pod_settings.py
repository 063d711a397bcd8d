import pytest

from tests.support.builders import claim, claim_volumes, volume, workload
from tests.support.container_builders import backing_off, ended, ready_node, serving, started_pod
from tests.support.suggestion_builders import failing_workload, list_suggestions, patch_pod_spec

ARCH = "kubernetes.io/arch"
PORT_DENIED = "listen tcp :80: bind: permission denied"
FILE_DENIED = "mkdir /data/db: permission denied"
VOLUMES = claim_volumes("data")
MOUNT = {"volumeMounts": [{"name": VOLUMES[0]["name"], "mountPath": "/data"}]}


@pytest.fixture
def suggest(unpend, dump):
    """Gives the pod's spec as each suggestion would leave it, for a program that ends with these words."""

    def list_specs(last_words, app=None, **pod_spec):
        objects = failing_workload(ended(message=last_words), app or {}, **pod_spec)
        suggestions = list_suggestions(unpend, dump(ready_node(), claim(volume="pv"), volume(), *objects))
        return [patch_pod_spec(objects, suggestion) for suggestion in suggestions]

    return list_specs


def test_service_links_are_turned_off(suggest):
    (spec,) = suggest("invalid port: tcp://10.96.4.7:8080")
    assert spec["enableServiceLinks"] is False


def test_low_ports_are_opened_and_other_sysctls_are_kept(suggest):
    other = {"name": "net.ipv4.tcp_syncookies", "value": "1"}
    (spec,) = suggest(PORT_DENIED, securityContext={"sysctls": [other]})
    assert spec["securityContext"]["sysctls"] == [other, {"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}]


def test_a_pod_in_the_hosts_network_gets_no_sysctl(suggest):
    assert suggest(PORT_DENIED, hostNetwork=True) == []


def test_a_claim_is_given_to_the_containers_group(suggest):
    app = MOUNT | {"securityContext": {"runAsGroup": 2000}}
    (spec,) = suggest(FILE_DENIED, app, volumes=VOLUMES, securityContext={"runAsUser": 1000})
    assert spec["securityContext"] == {"runAsUser": 1000, "fsGroup": 2000}


@pytest.mark.parametrize(
    ("app", "context"), [({}, {"runAsUser": 1000}), (MOUNT, {}), (MOUNT, {"runAsUser": 1000, "fsGroup": 5})]
)
def test_no_group_is_guessed(suggest, app, context):
    assert suggest(FILE_DENIED, app, volumes=VOLUMES, securityContext=context) == []


def test_the_architecture_on_which_other_replicas_run_is_selected(unpend, dump):
    *controllers, first, second = workload("Deployment", "web", 2, on=["a", "b"])
    failing = started_pod(backing_off(ended(message="exec /app: exec format error")), meta=first["metadata"])
    well = started_pod(serving(), on="b", meta=second["metadata"])
    nodes = ready_node("a", {ARCH: "arm64"}), ready_node("b", {ARCH: "amd64"})
    (suggestion,) = list_suggestions(unpend, dump(*nodes, *controllers, failing, well))
    assert patch_pod_spec(controllers, suggestion)["nodeSelector"] == {ARCH: "amd64"}


def test_the_security_context_of_a_bare_pod_is_not_replaced(unpend, dump):
    bare = started_pod(backing_off(ended(message=PORT_DENIED)), securityContext={"runAsUser": 1000})
    assert list_suggestions(unpend, dump(ready_node(), bare)) == []
