"""From kubectl's connection flags to a connection."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from unpend.errors import InputError
from unpend.model.connection_flags import ConnectionFlags

if TYPE_CHECKING:
    from unpend.sources.api.client import ApiClient

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_SECONDS)})")
_YEAR = 365 * 24 * 3600


def connect_to_cluster(access: ConnectionFlags) -> "ApiClient":
    """Reads the kubeconfig and runs its exec plugin, which may prompt. Sends no request."""
    from unpend.sources.api import authentication, client, transport
    from unpend.sources.api import kubeconfig as kubeconfig_files

    timeout = parse_request_timeout(access.request_timeout)
    target = kubeconfig_files.resolve_context(_paths(access.kubeconfig), access.context)
    headers = authentication.build_impersonation_headers(target.user, access.impersonate, access.impersonate_groups)
    return client.ApiClient(
        route=transport.ServerEndpoint(target.cluster, timeout),
        login=lambda: authentication.load_credential(target.user, target.cluster),
        headers=headers,
        context=target.name,
        namespace=target.namespace,
    )


def list_context_names(named: str | None) -> list[str]:
    from unpend.sources.api.kubeconfig import read_context_names

    return read_context_names(_paths(named))


def parse_request_timeout(written: str | None) -> float | None:
    """Whole seconds, or a Go duration. As in kubectl, 0 is the same as giving none."""
    duration = re.sub(r"^([0-9]+)$", r"\1s", written or "0")
    if _DURATION_PART.sub("", duration):
        raise InputError(f"--request-timeout {written!r} is not a duration such as 30, 30s or 2m")
    seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in _DURATION_PART.findall(duration))
    return min(seconds, _YEAR) or None  # a socket refuses a timeout that is too long


def _paths(named: str | None) -> list[Path]:
    if named:
        return [Path(named)]
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111 - Path's raises
    return [Path(path) for path in listed.split(os.pathsep) if os.path.exists(path)]  # noqa: PTH110 - likewise
