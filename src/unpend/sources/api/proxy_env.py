"""Which proxy the environment names for a server, by Go's rules, which kubectl follows."""

import os
from ipaddress import ip_address, ip_network

from urllib3.util import Url, parse_url


def find_proxy_in_environment(server: Url) -> str:
    host = _host(server)
    port = server.port or (443 if server.scheme == "https" else 80)
    exempt = (entry.strip() for entry in _variable("no_proxy").lower().split(","))
    if is_loopback(server) or any(_covers(entry, host, port) for entry in exempt):
        return ""
    return _variable(f"{server.scheme}_proxy")


def is_loopback(server: Url) -> bool:
    return _host(server) == "localhost" or _within("127.0.0.0/8", _host(server)) or _within("::1", _host(server))


def _host(url: Url) -> str:
    return (url.host or "").strip("[]")


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _within(network: str, host: str) -> bool:
    try:
        return ip_address(host) in ip_network(network, strict=False)
    except ValueError:
        return False


def _covers(entry: str, host: str, port: int) -> bool:
    """`example.com` covers that host and those below it; `.example.com` and `*.example.com` only those below."""
    if entry == "*" or _within(entry, host):
        return True
    try:
        named = parse_url(f"//{entry.removeprefix('*').removeprefix('.')}")
    except ValueError:
        return False
    if not named.host or named.path or named.port not in (None, port):
        return False
    return host.endswith(f".{_host(named)}") or (host == _host(named) and not entry.startswith(("*", ".")))
