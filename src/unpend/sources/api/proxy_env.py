"""Tells which proxy the environment names for a server. The rules are Go's, which kubectl follows."""

import os
from ipaddress import ip_address, ip_network

from urllib3.util import Url, parse_url


def find_proxy_in_environment(server: Url) -> str:
    """Returns HTTPS_PROXY or HTTP_PROXY, or nothing if the server is on loopback or NO_PROXY covers it."""
    if is_loopback(server):
        return ""
    host = _get_host(server)
    default_port = 443 if server.scheme == "https" else 80
    for entry in _get_variable("no_proxy").lower().split(","):
        if _is_covered_by(entry.strip(), host, server.port or default_port):
            return ""
    return _get_variable(f"{server.scheme}_proxy")


def is_loopback(server: Url) -> bool:
    host = _get_host(server)
    return host == "localhost" or _is_in_network(host, "127.0.0.0/8") or _is_in_network(host, "::1")


def _get_host(url: Url) -> str:
    """Returns the host without the brackets around an IPv6 address."""
    return (url.host or "").strip("[]")


def _get_variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_in_network(host: str, network: str) -> bool:
    try:
        return ip_address(host) in ip_network(network, strict=False)
    except ValueError:
        return False


def _is_covered_by(entry: str, host: str, port: int) -> bool:
    """Tells whether an entry of NO_PROXY covers the host and port.

    `example.com` covers that host and its subdomains. `.example.com` and `*.example.com` cover only the subdomains.
    """
    if entry == "*" or _is_in_network(host, entry):
        return True
    try:
        entry_url = parse_url(f"//{entry.removeprefix('*').removeprefix('.')}")
    except ValueError:
        return False
    if not entry_url.host or entry_url.path or entry_url.port not in (None, port):
        return False
    domain = _get_host(entry_url)
    if host == domain:
        return not entry.startswith(("*", "."))
    return host.endswith(f".{domain}")
