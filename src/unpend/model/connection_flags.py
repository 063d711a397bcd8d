"""kubectl's flags that choose a cluster and a user."""

import msgspec


class ConnectionFlags(msgspec.Struct, frozen=True):
    """How to reach a cluster. The fields are named like the command line's options."""

    kubeconfig: str | None = None
    context: str | None = None
    impersonate: str | None = None
    impersonate_groups: tuple[str, ...] = ()
    request_timeout: str | None = None
