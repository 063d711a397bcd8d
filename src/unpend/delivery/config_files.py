"""Where the user says that things are configured."""

import msgspec


class ConfigFiles(msgspec.Struct, frozen=True):
    chart: str | None = None
    version: str | None = None
    values: tuple[str, ...] = ()
    release: str | None = None
    # -f and -k
    manifests: tuple[str, ...] = ()
    kustomization: str | None = None
