"""Credentials, exec plugins and impersonation, as the server receives them."""

import json
import os
import sys
import tempfile

import pytest

from tests.support.fake_api import FakeApi, authority, encoded, write_kubeconfig
from unpend.errors import ClusterError, InputError
from unpend.model.connection_flags import ConnectionFlags
from unpend.sources.api.cluster_reader import read_live_cluster
from unpend.sources.api.connection import connect_to_cluster

VERSION = "client.authentication.k8s.io/v1"
NUMBERED_TOKENS = """
calls = Path(__file__).with_name("calls")
calls.write_text(calls.read_text() + "x" if calls.exists() else "x")
issue(token=f"token-{len(calls.read_text())}")
"""


@pytest.fixture
def server():
    with FakeApi() as api:
        yield api


@pytest.fixture
def log_in(server, tmp_path):
    return lambda user, **flags: connect_to_cluster(
        ConnectionFlags(write_kubeconfig(tmp_path / "config", server.cluster, user), **flags)
    )


@pytest.fixture
def received(server, log_in):
    def ask(user, **flags):
        log_in(user, **flags).get("/version")
        return server.requests[-1]

    return ask


@pytest.fixture
def plugin(tmp_path):
    def write(body, **fields):
        (path := tmp_path / "plugin").write_text(
            f"#!{sys.executable}\nimport json, os, sys\nfrom pathlib import Path\n"
            f"def issue(**status): print(json.dumps(dict(apiVersion={VERSION!r}, status=status)))\n{body}"
        )
        path.chmod(0o700)
        return {"exec": {"apiVersion": VERSION, "command": "./plugin", "env": None} | fields}

    return write


@pytest.mark.parametrize(
    ("user", "authorization"),
    [
        (None, None),
        ({"token": "abc"}, "Bearer abc"),
        ({"token": "abc", "tokenFile": "token"}, "Bearer from-file"),
        ({"token": "abc", "tokenFile": "gone"}, "Bearer abc"),
        ({"token": "abc", "exec": {"command": "./gone", "apiVersion": VERSION}}, "Bearer abc"),
        ({"username": "me", "password": "pw"}, "Basic bWU6cHc="),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "a.b.c"}}}, "Bearer a.b.c"),
    ],
)
def test_authorization(received, tmp_path, user, authorization):
    (tmp_path / "token").write_text("from-file\r\n")
    assert received(user).headers["Authorization"] == authorization


def test_a_client_key_is_used_without_touching_the_disk(received, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "nowhere"))
    issued = authority().issue_cert("me.test")
    certificate, key = encoded(issued.cert_chain_pems[0]), encoded(issued.private_key_pem)
    user = {"client-certificate-data": f"{certificate[:64]}\n{certificate[64:]}", "client-key-data": key}
    assert received(user).client_name == "me.test"


def test_a_certificate_and_its_key_may_share_a_file(received, tmp_path):
    authority().issue_cert("me.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    assert received({"client-certificate": "me.pem", "client-key": "me.pem"}).client_name == "me.test"


def test_impersonation_from_the_file_and_from_flags(received):
    user = {"as": "zoë", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"acme.test/team": ["x", "y"]}}
    headers = received(user).headers
    assert headers["Impersonate-User"].encode("latin-1").decode() == "zoë"
    assert (headers["Impersonate-Uid"], headers.get_all("Impersonate-Group")) == ("7", ["a", "b"])
    assert headers.get_all("Impersonate-Extra-acme.test%2Fteam") == ["x", "y"]
    headers = received(user, impersonate="bob", impersonate_groups=("c",)).headers
    assert (headers["Impersonate-User"], headers.get_all("Impersonate-Group")) == ("bob", ["c"])


@pytest.mark.parametrize("flags", [{"impersonate_groups": ("a",)}, {"impersonate": "a\r\nX: y"}])
def test_impersonation_that_cannot_be_sent_is_refused(log_in, flags):
    with pytest.raises(InputError, match="impersonat"):
        log_in({}, **flags)


def test_a_plugin_gets_its_arguments_and_variables_and_may_prompt(received, plugin, capfd):
    body = "print('Open this link', file=sys.stderr); issue(token=sys.argv[1] + os.environ['REGION'])"
    user = plugin(body, args=["a b"], env=[{"name": "REGION", "value": "-west"}])
    assert received(user).headers["Authorization"] == "Bearer a b-west"
    assert capfd.readouterr() == ("", "Open this link\n")


def test_a_bare_command_is_looked_up_on_the_path(received, plugin, monkeypatch, tmp_path):
    user = plugin("issue(token='found')", command="plugin")
    with pytest.raises(ClusterError, match="was not found"):
        received(user)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert received(user).headers["Authorization"] == "Bearer found"


def test_a_plugin_is_told_about_the_cluster_only_if_it_asks(server, received, plugin):
    def told(**fields):
        request = received(plugin("issue(token=os.environ['KUBERNETES_EXEC_INFO'])", interactiveMode="Never", **fields))
        return json.loads(request.headers["Authorization"].removeprefix("Bearer "))

    described = server.cluster | {"config": {"audience": "a", "ttl": 5}}
    server.cluster["extensions"] = [{"name": "client.authentication.k8s.io/exec", "extension": described["config"]}]
    assert told() == {"kind": "ExecCredential", "apiVersion": VERSION, "spec": {"interactive": False}}
    assert told(provideClusterInfo=True)["spec"]["cluster"] == described


def test_a_plugin_may_issue_a_certificate(received, plugin):
    issued = authority().issue_cert("me.test")
    certificate, key = issued.cert_chain_pems[0].bytes().decode(), issued.private_key_pem.bytes().decode()
    request = received(plugin(f"issue(clientCertificateData={certificate!r}, clientKeyData={key!r})"))
    assert (request.client_name, request.headers["Authorization"]) == ("me.test", None)


@pytest.mark.parametrize(
    ("body", "fields", "words"),
    [
        ("print('hunter2'); sys.exit(7)", {}, "failed with exit code 7"),
        ("print('hunter2')", {}, "did not print an ExecCredential"),
        ("issue(clientKeyData='hunter2')", {}, "neither a token nor a certificate"),
        ("", {"command": "./gone", "installHint": "Install it\nwith brew."}, "was not found. Install it with brew."),
        ("", {"command": "./config"}, "cannot be run: Permission denied"),
        ("", {"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
def test_a_failing_plugin_is_named(log_in, plugin, monkeypatch, body, fields, words):
    monkeypatch.setattr(os, "isatty", lambda _: False)
    with pytest.raises(ClusterError, match=f"user 'test': exec plugin .*{words}") as raised:
        log_in(plugin(body, **fields))
    assert "hunter2" not in str(raised.value)


def test_a_token_that_expires_during_the_read_is_renewed_once_for_all_threads(server, log_in, plugin, tmp_path):
    server.accepts = lambda authorization: len(server.requests) == 1 or authorization == "Bearer token-2"
    assert read_live_cluster(log_in(plugin(NUMBERED_TOKENS)), None).unread_kinds == {}
    assert (tmp_path / "calls").read_text() == "xx"


def test_a_renewed_token_that_is_rejected_ends_the_command(server, log_in, plugin, tmp_path):
    server.accepts = lambda _: len(server.requests) == 1
    with pytest.raises(ClusterError, match=r"rejects the credentials \(401\)"):
        read_live_cluster(log_in(plugin(NUMBERED_TOKENS)), None)
    assert (tmp_path / "calls").read_text() == "xx"


def test_a_rotated_token_file_is_read_again(server, log_in, tmp_path):
    (tmp_path / "token").write_text("old")
    api = log_in({"tokenFile": "token"})
    for token in ("new", "newer"):
        (tmp_path / "token").write_text(token)
        server.accepts = f"Bearer {token}".__eq__
        assert api.get("/version")


@pytest.mark.parametrize(
    ("user", "words"),
    [({}, "the context has none"), ({"auth-provider": {"name": "oidc", "config": {"id-token": "x"}}}, "any kubectl")],
)
def test_a_401_says_what_to_do(server, received, user, words):
    server.accepts = lambda _: False
    with pytest.raises(ClusterError, match=words):
        received(user)
