"""Addresses, TLS settings and proxies."""

import pytest
from urllib3.util import parse_url

from tests.support.fake_api import FakeApi, FakeProxy, write_kubeconfig
from unpend.model.connection_flags import ConnectionFlags
from unpend.sources.api import proxy_env
from unpend.sources.api.cluster_reader import read_live_cluster
from unpend.sources.api.connection import connect_to_cluster


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def assert_readable(tmp_path):
    """Reads a whole cluster through a kubeconfig that has this entry for it."""

    def read(cluster, **flags):
        kubeconfig = write_kubeconfig(tmp_path / "config", cluster, {"token": "abc"})
        api = connect_to_cluster(ConnectionFlags(kubeconfig, **flags))
        assert read_live_cluster(api, None).server_version

    return read


def test_a_path_prefix_is_kept(assert_readable):
    with FakeApi(prefix="/k8s/clusters/c-1") as server:
        assert_readable(server.cluster | {"server": server.cluster["server"] + "/"})
    assert server.asked("/k8s/clusters/c-1/api/v1/pods")


def test_a_certificate_for_another_name_needs_that_name(assert_readable):
    with FakeApi("api.test") as server:
        assert_readable(server.cluster | {"tls-server-name": "api.test"})


def test_verification_can_be_skipped_without_a_warning(assert_readable, recwarn):
    with FakeApi("api.test") as server:
        assert_readable({"server": server.url, "insecure-skip-tls-verify": True})
    assert not [warning for warning in recwarn if warning.category is not ResourceWarning]


def test_without_a_scheme_an_authority_means_https(assert_readable):
    with FakeApi() as server:
        assert_readable(server.cluster | {"server": f"127.0.0.1:{server.port}"})


def test_plain_http_on_loopback_carries_credentials_and_compression_can_be_off(assert_readable):
    with FakeApi(certified_as=None) as server:
        assert_readable({"server": server.url, "disable-compression": True})
    headers = server.requests[0].headers
    assert headers["Authorization"] == "Bearer abc"
    assert headers["Accept-Encoding"] == "identity"


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_proxy_url_is_used_and_resolves_the_name(assert_readable, scheme):
    with FakeApi("localhost") as server, FakeProxy(scheme, server) as proxy:
        assert_readable(server.cluster | {"server": f"https://localhost:{server.port}", "proxy-url": proxy.url})
    assert "localhost" in proxy.requests[0]
    assert "Bearer" not in proxy.requests[0]


def test_only_the_proxy_gets_its_password(assert_readable):
    with FakeApi() as server, FakeProxy("http", server) as proxy:
        assert_readable(server.cluster | {"proxy-url": proxy.url.replace("//", "//me:p%40w@")})
    assert "Basic bWU6cEB3" in proxy.requests[0]
    assert server.requests[0].headers["Proxy-Authorization"] is None


def test_credentials_never_travel_in_the_clear(assert_readable):
    with FakeApi(certified_as=None) as server, FakeProxy("http", server) as proxy:
        assert_readable({"server": server.url, "proxy-url": proxy.url}, impersonate="me", impersonate_groups=("a", "b"))
    assert proxy.requests[0].startswith(f"GET {server.url}/version ")
    assert {request.headers["Authorization"] for request in server.requests} == {None}
    assert server.requests[0].headers.get_all("Impersonate-Group") == ["a", "b"]


def test_the_environment_proxies_all_but_loopback(assert_readable, monkeypatch):
    with FakeApi() as server, FakeProxy("http", server) as proxy:
        monkeypatch.setenv("https_proxy", f"127.0.0.1:{proxy.port}")
        assert_readable(server.cluster)
        assert proxy.requests == []
        monkeypatch.setattr(proxy_env, "is_loopback", lambda _: False)
        assert_readable(server.cluster)
        assert proxy.requests


@pytest.mark.parametrize(
    ("server", "no_proxy", "is_proxied"),
    [
        ("https://api.acme.test", "", True),
        ("http://api.acme.test", "", False),
        ("https://localhost:6443", "", False),
        ("https://[::1]:6443", "", False),
        ("https://api.acme.test", "*", False),
        ("https://api.acme.test", "other.test, ACME.test", False),
        ("https://api.acme.test", ".acme.test", False),
        ("https://api.acme.test", "*.acme.test", False),
        ("https://acme.test", ".acme.test", True),
        ("https://notacme.test", "acme.test", True),
        ("https://acme.test", "acme.test:443", False),
        ("https://acme.test:6443", "acme.test:443", True),
        ("https://192.0.2.7", "192.0.2.0/24", False),
        ("https://192.0.2.7", "192.0.2.128/25,2001:db8::/32,::x,,", True),
        ("https://192.0.2.7:6443", "192.0.2.7:6443", False),
        ("https://[2001:db8::1]", "2001:db8::/32", False),
    ],
)
def test_no_proxy_exempts_servers_by_gos_rules(monkeypatch, server, no_proxy, is_proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert bool(proxy_env.find_proxy_in_environment(parse_url(server))) == is_proxied
