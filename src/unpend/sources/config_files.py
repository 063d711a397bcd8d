"""The chart, values and manifests that the user names on the command line."""

import msgspec


class ConfigFiles(msgspec.Struct, frozen=True):
    """Where the user configures a workload. The fields are named like the command line's options."""

    chart: str | None = None
    # The chart's version.
    version: str | None = None
    values: tuple[str, ...] = ()
    release: str | None = None
    # -f
    manifests: tuple[str, ...] = ()
    # -k
    kustomization: str | None = None
