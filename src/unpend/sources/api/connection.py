"""Turns kubectl's connection flags into a client for the cluster.

The imports are late so that importing this module loads neither the HTTP library nor the YAML library.
"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from unpend.errors import InputError
from unpend.model.connection_flags import ConnectionFlags

if TYPE_CHECKING:
    from unpend.sources.api.client import ApiClient

_SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_SECONDS_PER_UNIT)})")
# A socket refuses a timeout that is too long, so it is capped at a year.
_MAX_TIMEOUT_SECONDS = 365 * 24 * 3600


def connect_to_cluster(flags: ConnectionFlags) -> "ApiClient":
    """Reads the kubeconfig and runs its exec plugin, which may prompt. Sends no request."""
    from unpend.sources.api import authentication, client, endpoint, kubeconfig

    timeout = parse_request_timeout(flags.request_timeout)
    context = kubeconfig.resolve_context(_find_kubeconfig_paths(flags.kubeconfig), flags.context)
    headers = authentication.build_impersonation_headers(context.user, flags.impersonate, flags.impersonate_groups)
    return client.ApiClient(
        endpoint=endpoint.ServerEndpoint(context.cluster, timeout),
        load_credential=lambda: authentication.load_credential(context.user, context.cluster),
        headers=headers,
        context=context.name,
        namespace=context.namespace,
    )


def list_context_names(kubeconfig_flag: str | None) -> list[str]:
    """Lists the contexts in the file given as `--kubeconfig`, or else in the default files."""
    from unpend.sources.api import kubeconfig

    return kubeconfig.read_context_names(_find_kubeconfig_paths(kubeconfig_flag))


def parse_request_timeout(text: str | None) -> float | None:
    """Parses whole seconds or a Go duration into seconds. As in kubectl, 0 is the same as giving no timeout."""
    duration = re.sub(r"^([0-9]+)$", r"\1s", text or "0")
    leftover = _DURATION_PART.sub("", duration)
    if leftover:
        raise InputError(f"--request-timeout {text!r} is not a duration such as 30, 30s or 2m")
    seconds = sum(float(amount) * _SECONDS_PER_UNIT[unit] for amount, unit in _DURATION_PART.findall(duration))
    return min(seconds, _MAX_TIMEOUT_SECONDS) or None


def _find_kubeconfig_paths(kubeconfig_flag: str | None) -> list[Path]:
    """Returns the file that the flag names, or else those of the default files that exist."""
    if kubeconfig_flag:
        return [Path(kubeconfig_flag)]
    # Path's own expanduser and exists raise errors where these two do not.
    search_path = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111
    return [Path(path) for path in search_path.split(os.pathsep) if os.path.exists(path)]  # noqa: PTH110
