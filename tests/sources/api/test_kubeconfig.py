"""Finding, reading and merging kubeconfig files."""

import json
import os

import pytest

from tests.support.fake_api import FakeApi, get_authority, write_kubeconfig
from unpend.errors import InputError
from unpend.model.connection_flags import ConnectionFlags
from unpend.sources.api import kubeconfig
from unpend.sources.api.connection import connect_to_cluster, parse_request_timeout

UNCONTACTED_CLUSTER = {"server": "https://127.0.0.1", "insecure-skip-tls-verify": True}
KUBECONFIG = """\
current-context: prod
preferences: {}
clusters:
- name: c
  cluster: {server: "https://127.0.0.1", insecure-skip-tls-verify: true}
contexts:
- name: prod
  context: {cluster: c, namespace: shop}
- name: stage
  context: {cluster: c, user: ""}
users: null
"""


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT_FOLDER", tmp_path / "account")
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "POD_NAMESPACE"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    "content",
    [
        KUBECONFIG.encode(),
        KUBECONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        KUBECONFIG.encode("utf-16"),
        f"{KUBECONFIG}---\n".encode(),
    ],
    ids=["plain", "BOM and CRLF", "UTF-16", "trailing document"],
)
def test_the_default_file_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_bytes(content)
    api = connect_to_cluster(ConnectionFlags())
    assert (api.context, api.namespace) == ("prod", "shop")
    api = connect_to_cluster(ConnectionFlags(context="stage"))
    assert (api.context, api.namespace) == ("stage", "default")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_json_with_tabs_is_read(tmp_path, encoding):
    path = tmp_path / "config"
    write_kubeconfig(path, UNCONTACTED_CLUSTER)
    path.write_text(json.dumps(json.loads(path.read_text()), indent="\t"), encoding)
    assert connect_to_cluster(ConnectionFlags(str(path))).context == "test"


@pytest.mark.parametrize("name", ["2026-03-03", "12:30", "="])
def test_a_name_is_text_where_kubectl_takes_it_as_text(tmp_path, name):
    path = tmp_path / "config"
    path.write_text(KUBECONFIG.replace("prod", name))
    assert connect_to_cluster(ConnectionFlags(str(path))).context == name


def test_of_two_files_joined_into_one_the_later_wins(tmp_path):
    path = tmp_path / "config"
    path.write_text(KUBECONFIG + KUBECONFIG.replace("prod", "later"))
    assert connect_to_cluster(ConnectionFlags(str(path))).context == "later"


def test_the_first_file_wins_and_paths_start_at_their_own_file(tmp_path, monkeypatch):
    with FakeApi() as server:
        (tmp_path / "empty").touch()
        (tmp_path / "users").mkdir()
        (tmp_path / "users/token").write_text("first\n")
        (tmp_path / "users/config").write_text("{current-context: '', users: [{name: test, user: {tokenFile: token}}]}")
        cluster = {"server": server.url, "certificate-authority": "ca.pem"}
        write_kubeconfig(tmp_path / "main/config", cluster, {"token": "second", "as": "root"})
        get_authority().cert_pem.write_to_path(tmp_path / "main/ca.pem")
        (tmp_path / "last").write_text(KUBECONFIG)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["", "gone", "empty", "users/config", "main/config", "last"]))
        api = connect_to_cluster(ConnectionFlags())
        api.get("/version")
    assert api.context == "test"
    headers = server.requests[0].headers
    assert headers["Authorization"] == "Bearer first"
    assert headers["Impersonate-User"] is None


def test_the_kubeconfig_flag_replaces_the_environment_variable(tmp_path, monkeypatch):
    (tmp_path / "listed").write_text(KUBECONFIG)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "listed"))
    with pytest.raises(InputError, match="there is no context 'prod'; give --context with one of test"):
        connect_to_cluster(ConnectionFlags(write_kubeconfig(tmp_path / "named", UNCONTACTED_CLUSTER), "prod"))


def test_in_a_pod_the_service_account_is_used(tmp_path, monkeypatch):
    account = tmp_path / "account"
    account.mkdir()
    (account / "token").write_text("mounted")
    (account / "namespace").write_text("tools\n")
    get_authority().cert_pem.write_to_path(account / "ca.crt")
    with FakeApi() as server:
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
        api = connect_to_cluster(ConnectionFlags())
        api.get("/version")
    assert (api.context, api.namespace) == (None, "tools")
    assert server.requests[0].headers["Authorization"] == "Bearer mounted"
    # A context that is set or asked for comes before the service account.
    path = write_kubeconfig(tmp_path / "config", UNCONTACTED_CLUSTER)
    assert connect_to_cluster(ConnectionFlags(path)).context == "test"
    with pytest.raises(InputError):
        connect_to_cluster(ConnectionFlags(context="prod"))


def test_without_any_kubeconfig_dumps_are_suggested():
    with pytest.raises(InputError, match=r"found no kubeconfig.*--from"):
        connect_to_cluster(ConnectionFlags())


def read_error_line(path):
    """Returns the error for a bad kubeconfig. It must be one line that names the file and quotes no secret."""
    with pytest.raises(InputError) as raised:
        connect_to_cluster(ConnectionFlags(str(path)))
    line = str(raised.value)
    assert line.startswith(f"{path}: ")
    assert line.isprintable()
    assert "hunter2" not in line
    return line


def test_a_named_file_must_be_readable(tmp_path):
    assert "No such file" in read_error_line(tmp_path / "gone")
    assert "Is a directory" in read_error_line(tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("users:\n- user:\n    token: hunter2: x\n", "not valid YAML at line 3, column 19"),
        ("token: *hunter2", "not valid YAML"),
        ("\x00hunter2", "not valid YAML"),
        ("users: &a [*a]", "not valid YAML"),
        ("hunter2", "not a kubeconfig"),
        ("users: [{user: {token: [hunter2]}}]", "$.users[0].user.token"),
        ("", "no current context is set"),
        (
            KUBECONFIG.replace("current-context: prod", ""),
            "no current context is set; give --context with one of prod, stage",
        ),
        (KUBECONFIG.replace("name: c", "name: d"), "context 'prod': its cluster 'c' is not defined"),
    ],
)
def test_a_broken_file_is_named_and_not_quoted(tmp_path, text, expected):
    path = tmp_path / "config"
    path.write_text(text)
    assert expected in read_error_line(path)


@pytest.mark.parametrize(
    ("cluster", "user", "expected"),
    [
        ({"server": ""}, {}, "cluster 'test': server is not a URL"),
        ({"server": "ftp://me:hunter2@127.0.0.1"}, {}, "server is not a URL"),
        ({"proxy-url": "http://me:hunter2@127.0.0.1:port"}, {}, "proxy-url is not a URL"),
        ({"certificate-authority": "gone"}, {}, "the file that certificate-authority names: No such file"),
        ({"certificate-authority-data": "hunter2!"}, {}, "certificate-authority-data is not base64"),
        ({"certificate-authority-data": "aGk="}, {}, "holds no PEM certificate"),
        ({}, {"client-certificate-data": "aGk=", "client-key": "hunter2"}, "the file that client-key names"),
        ({}, {"client-certificate-data": "aGk=", "client-key-data": "aGkh" * 50_000}, "not a matching"),
        ({}, {"token": "hunter2\nmore"}, "user 'test': the token holds a line break"),
        ({}, {"tokenFile": "gone"}, "the file that tokenFile names"),
        ({}, {"auth-provider": {"name": "gcp"}}, "gke-gcloud-auth-plugin"),
        ({}, {"exec": {"command": "true"}}, "needs both a command and an apiVersion"),
    ],
)
def test_a_broken_field_is_named_and_not_quoted(tmp_path, cluster, user, expected):
    path = write_kubeconfig(tmp_path / "config", {"server": "https://127.0.0.1"} | cluster, user)
    assert expected in read_error_line(path)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [(None, None), ("0", None), ("0s", None), ("5", 5), ("1m30s", 90), ("1.5h", 5400), ("250ms", 0.25)],
)
def test_timeouts_are_written_as_for_kubectl(text, seconds):
    assert parse_request_timeout(text) == seconds


@pytest.mark.parametrize("text", ["soon", "1.5", "-1s", "1d", "5 s", "s", "1m30"])
def test_other_timeouts_are_refused(text):
    with pytest.raises(InputError, match="not a duration"):
        parse_request_timeout(text)


def test_aliases_have_a_limit(unpend, tmp_path):
    lines = ["a0: &a0 [lol]"]
    for level in range(1, 12):
        aliases = ", ".join([f"*a{level - 1}"] * 9)
        lines.append(f"a{level}: &a{level} [{aliases}]")
    (tmp_path / "config").write_text("\n".join(lines))
    result = unpend("--kubeconfig", tmp_path / "config")
    assert result.code == 2
    assert "aliases expand to more than 32 MiB" in result.err
