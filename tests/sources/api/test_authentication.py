"""Credentials, exec plugins and impersonation, as the server receives them."""

import json
import os
import sys
import tempfile

import pytest

from tests.support.fake_api import get_authority, to_base64, write_kubeconfig
from unpend.errors import ClusterError, InputError
from unpend.model.connection_flags import ConnectionFlags
from unpend.sources.api.cluster_reader import read_live_cluster
from unpend.sources.api.connection import connect_to_cluster

EXEC_API_VERSION = "client.authentication.k8s.io/v1"
# A plugin that issues token-1, then token-2, and so on. It adds an x to the file `calls` each time it runs.
NUMBERED_TOKENS_SCRIPT = """
calls = Path(__file__).with_name("calls")
calls.write_text(calls.read_text() + "x" if calls.exists() else "x")
issue(token=f"token-{len(calls.read_text())}")
"""


@pytest.fixture
def log_in(server, tmp_path):
    """Connects to the server as a kubeconfig user."""

    def connect(user, **flags):
        kubeconfig = write_kubeconfig(tmp_path / "config", server.cluster, user)
        return connect_to_cluster(ConnectionFlags(kubeconfig, **flags))

    return connect


@pytest.fixture
def request_as(server, log_in):
    """Sends a request as a kubeconfig user, and returns it as the server received it."""

    def send(user, **flags):
        log_in(user, **flags).get("/version")
        return server.requests[-1]

    return send


@pytest.fixture
def plugin_user(tmp_path):
    """Writes an exec plugin, and returns a user that runs it. The script calls `issue` to print a credential."""

    def write(script, **fields):
        path = tmp_path / "plugin"
        path.write_text(
            f"#!{sys.executable}\nimport json, os, sys\nfrom pathlib import Path\n"
            f"def issue(**status): print(json.dumps(dict(apiVersion={EXEC_API_VERSION!r}, status=status)))\n{script}"
        )
        path.chmod(0o700)
        return {"exec": {"apiVersion": EXEC_API_VERSION, "command": "./plugin", "env": None} | fields}

    return write


@pytest.mark.parametrize(
    ("user", "authorization"),
    [
        (None, None),
        ({"token": "abc"}, "Bearer abc"),
        ({"token": "abc", "tokenFile": "token"}, "Bearer from-file"),
        ({"token": "abc", "tokenFile": "gone"}, "Bearer abc"),
        ({"token": "abc", "exec": {"command": "./gone", "apiVersion": EXEC_API_VERSION}}, "Bearer abc"),
        ({"username": "me", "password": "pw"}, "Basic bWU6cHc="),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "a.b.c"}}}, "Bearer a.b.c"),
    ],
)
def test_the_authorization_header_follows_kubectls_precedence(request_as, tmp_path, user, authorization):
    (tmp_path / "token").write_text("from-file\r\n")
    assert request_as(user).headers["Authorization"] == authorization


def test_a_client_key_is_used_without_touching_the_disk(request_as, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "nowhere"))
    issued = get_authority().issue_cert("me.test")
    certificate = to_base64(issued.cert_chain_pems[0])
    key = to_base64(issued.private_key_pem)
    user = {"client-certificate-data": f"{certificate[:64]}\n{certificate[64:]}", "client-key-data": key}
    assert request_as(user).client_name == "me.test"


def test_a_certificate_and_its_key_may_share_a_file(request_as, tmp_path):
    get_authority().issue_cert("me.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    assert request_as({"client-certificate": "me.pem", "client-key": "me.pem"}).client_name == "me.test"


def test_an_impersonation_flag_replaces_its_field_of_the_kubeconfig(request_as):
    user = {"as": "zoë", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"acme.test/team": ["x", "y"]}}
    headers = request_as(user).headers
    assert headers["Impersonate-User"].encode("latin-1").decode() == "zoë"
    assert (headers["Impersonate-Uid"], headers.get_all("Impersonate-Group")) == ("7", ["a", "b"])
    assert headers.get_all("Impersonate-Extra-acme.test%2Fteam") == ["x", "y"]
    headers = request_as(user, impersonate="bob", impersonate_groups=("c",)).headers
    assert (headers["Impersonate-User"], headers.get_all("Impersonate-Group")) == ("bob", ["c"])


@pytest.mark.parametrize("flags", [{"impersonate_groups": ("a",)}, {"impersonate": "a\r\nX: y"}])
def test_impersonation_that_cannot_be_sent_is_refused(log_in, flags):
    with pytest.raises(InputError, match="impersonat"):
        log_in({}, **flags)


def test_a_plugin_gets_its_arguments_and_variables_and_may_prompt(request_as, plugin_user, capfd):
    script = "print('Open this link', file=sys.stderr); issue(token=sys.argv[1] + os.environ['REGION'])"
    user = plugin_user(script, args=["a b"], env=[{"name": "REGION", "value": "-west"}])
    assert request_as(user).headers["Authorization"] == "Bearer a b-west"
    assert capfd.readouterr() == ("", "Open this link\n")


def test_a_bare_command_is_looked_up_on_the_path(request_as, plugin_user, monkeypatch, tmp_path):
    user = plugin_user("issue(token='found')", command="plugin")
    with pytest.raises(ClusterError, match="was not found"):
        request_as(user)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert request_as(user).headers["Authorization"] == "Bearer found"


def test_a_plugin_is_told_about_the_cluster_only_if_it_asks(server, request_as, plugin_user):
    def receive_exec_info(**fields):
        user = plugin_user("issue(token=os.environ['KUBERNETES_EXEC_INFO'])", interactiveMode="Never", **fields)
        request = request_as(user)
        return json.loads(request.headers["Authorization"].removeprefix("Bearer "))

    cluster_info = server.cluster | {"config": {"audience": "a", "ttl": 5}}
    server.cluster["extensions"] = [{"name": "client.authentication.k8s.io/exec", "extension": cluster_info["config"]}]
    assert receive_exec_info() == {
        "kind": "ExecCredential",
        "apiVersion": EXEC_API_VERSION,
        "spec": {"interactive": False},
    }
    assert receive_exec_info(provideClusterInfo=True)["spec"]["cluster"] == cluster_info


def test_a_plugin_may_issue_a_certificate(request_as, plugin_user):
    issued = get_authority().issue_cert("me.test")
    certificate = issued.cert_chain_pems[0].bytes().decode()
    key = issued.private_key_pem.bytes().decode()
    request = request_as(plugin_user(f"issue(clientCertificateData={certificate!r}, clientKeyData={key!r})"))
    assert (request.client_name, request.headers["Authorization"]) == ("me.test", None)


@pytest.mark.parametrize(
    ("script", "fields", "expected"),
    [
        ("print('hunter2'); sys.exit(7)", {}, "failed with exit code 7"),
        ("print('hunter2')", {}, "did not print an ExecCredential"),
        ("issue(clientKeyData='hunter2')", {}, "neither a token nor a certificate"),
        ("", {"command": "./gone", "installHint": "Install it\nwith brew."}, "was not found. Install it with brew."),
        ("", {"command": "./config"}, "cannot be run: Permission denied"),
        ("", {"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
def test_a_failing_plugin_is_named(log_in, plugin_user, monkeypatch, script, fields, expected):
    monkeypatch.setattr(os, "isatty", lambda _: False)
    with pytest.raises(ClusterError, match=f"user 'test': exec plugin .*{expected}") as raised:
        log_in(plugin_user(script, **fields))
    assert "hunter2" not in str(raised.value)


def test_a_token_that_expires_during_the_read_is_renewed_once_for_all_threads(server, log_in, plugin_user, tmp_path):
    # The first token is good for one request only.
    server.accepts = lambda authorization: len(server.requests) == 1 or authorization == "Bearer token-2"
    assert read_live_cluster(log_in(plugin_user(NUMBERED_TOKENS_SCRIPT)), None).unread_kinds == {}
    assert (tmp_path / "calls").read_text() == "xx"


def test_a_renewed_token_that_is_rejected_ends_the_command(server, log_in, plugin_user, tmp_path):
    server.accepts = lambda _: len(server.requests) == 1
    with pytest.raises(ClusterError, match=r"rejects the credentials \(401\)"):
        read_live_cluster(log_in(plugin_user(NUMBERED_TOKENS_SCRIPT)), None)
    assert (tmp_path / "calls").read_text() == "xx"


def test_a_rotated_token_file_is_read_again(server, log_in, tmp_path):
    (tmp_path / "token").write_text("old")
    api = log_in({"tokenFile": "token"})
    for token in ("new", "newer"):
        (tmp_path / "token").write_text(token)
        server.accepts = lambda authorization, token=token: authorization == f"Bearer {token}"
        assert api.get("/version")


@pytest.mark.parametrize(
    ("user", "expected"),
    [({}, "the context has none"), ({"auth-provider": {"name": "oidc", "config": {"id-token": "x"}}}, "any kubectl")],
)
def test_a_401_says_what_to_do(server, request_as, user, expected):
    server.accepts = lambda _: False
    with pytest.raises(ClusterError, match=expected):
        request_as(user)
