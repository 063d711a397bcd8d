"""Reads kubeconfig files and merges them as kubectl does.

These files hold credentials, so no error quotes their content.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import yaml

from unpend.errors import InputError
from unpend.sources.formats import yaml_to_json

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class _Section(msgspec.Struct, rename="kebab", kw_only=True):
    # Where it is defined, to open a message with.
    origin: str = ""


class ExecEnvVar(msgspec.Struct):
    name: str = ""
    value: str = ""


class ExecPlugin(msgspec.Struct, rename="camel"):
    command: str = ""
    args: list[str] = []
    env: list[ExecEnvVar] = []
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(msgspec.Struct):
    name: str = ""
    config: dict[str, str] = {}


class KubeconfigExtension(msgspec.Struct):
    name: str = ""
    extension: Any = None


class Cluster(_Section):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[KubeconfigExtension] = []

    def read_certificate_authority(self) -> bytes:
        return read_data_or_file(
            self, "certificate-authority", self.certificate_authority, self.certificate_authority_data
        )


class User(_Section):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    auth_provider: AuthProvider | None = None
    plugin: ExecPlugin | None = msgspec.field(default=None, name="exec")
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class Context(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(msgspec.Struct):
    name: str = ""
    cluster: Cluster = msgspec.field(default_factory=Cluster)
    user: User = msgspec.field(default_factory=User)
    context: Context = msgspec.field(default_factory=Context)


class _File(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


class ResolvedContext(NamedTuple):
    cluster: Cluster
    user: User
    name: str | None
    namespace: str


def resolve_context(paths: list[Path], wanted: str | None) -> ResolvedContext:
    """The first file to define a name, or to set the current context, wins."""
    clusters: dict[str, Cluster] = {}
    users: dict[str, User] = {}
    contexts: dict[str, Context] = {}
    for path in paths:
        file = _read(path)
        wanted = wanted or file.current_context
        for entry in file.clusters:
            clusters.setdefault(entry.name, _place(entry.cluster, entry.name, path))
        for entry in file.users:
            users.setdefault(entry.name, _place(entry.user, entry.name, path))
        for entry in file.contexts:
            contexts.setdefault(entry.name, _place(entry.context, entry.name, path))
    if not wanted and (own := _own_cluster()):
        return own
    if not wanted or wanted not in contexts:
        raise InputError(_no_context(paths, wanted, sorted(contexts)))
    context = contexts[wanted]
    if context.cluster not in clusters:
        raise InputError(f"{context.origin}: its cluster {context.cluster!r} is not defined")
    return ResolvedContext(
        clusters[context.cluster], users.get(context.user, User()), wanted, context.namespace or "default"
    )


def read_context_names(paths: list[Path]) -> list[str]:
    return sorted({entry.name for path in paths for entry in _read(path).contexts})


def read_data_or_file(section: _Section, field: str, path: str, data: str = "") -> bytes:
    """What a field holds, either in its base64 `-data` form or in the file that it names."""
    try:
        if data or not path:
            return msgspec.convert("".join(data.split()), bytes)
        return Path(path).read_bytes()
    except msgspec.ValidationError:
        raise InputError(f"{section.origin}: {field}-data is not base64") from None
    except (OSError, ValueError) as error:
        # The path is left out: a key pasted into the wrong field would be printed.
        cause = getattr(error, "strerror", "not a path")
        raise InputError(f"{section.origin}: cannot read the file that {field} names: {cause}") from None


def _no_context(paths: list[Path], wanted: str | None, known: list[str]) -> str:
    if not paths:
        return (
            "found no kubeconfig (in KUBECONFIG or ~/.kube/config), and this is not a pod in a cluster; "
            "give --kubeconfig FILE, or read a dump with --from FILE"
        )
    problem = f"there is no context {wanted!r}" if wanted else "no current context is set"
    choices = ", ".join([*known[:10], "..."] if len(known) > 10 else known)
    hint = f"give --context with one of {choices}" if known else "it has none; to read a dump, use --from FILE"
    return f"{', '.join(map(str, paths))}: {problem}; {hint}"


def _own_cluster() -> ResolvedContext | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    token, authority, namespace_file = (SERVICE_ACCOUNT / name for name in ("token", "ca.crt", "namespace"))
    if not (host and port and token.is_file()):
        return None
    origin = f"the service account in {SERVICE_ACCOUNT}"
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_authority=str(authority) if authority.is_file() else "", origin=origin)
    namespace = os.environ.get("POD_NAMESPACE") or (namespace_file.is_file() and namespace_file.read_text().strip())
    return ResolvedContext(cluster, User(token_file=str(token), origin=origin), None, namespace or "default")


_AnySection = TypeVar("_AnySection", bound=_Section)


def _place(section: _AnySection, name: str, path: Path) -> _AnySection:
    """Notes where a section is defined, and makes its paths start at that file's folder."""
    section.origin = f"{path}: {type(section).__name__.lower()} {name!r}"
    folder = path.absolute().parent
    for field in ("certificate_authority", "client_certificate", "client_key", "token_file"):
        if written := getattr(section, field, ""):
            setattr(section, field, str(folder / written))
    if isinstance(section, User) and section.plugin and os.sep in section.plugin.command:  # else it is on PATH
        section.plugin.command = str(folder / section.plugin.command)
    return section


def _read(path: Path) -> _File:
    try:
        return msgspec.convert(_without_nulls(_parse(path.read_bytes())) or {}, _File)
    except OSError as error:
        cause = f"cannot read this kubeconfig: {error.strerror}"
    except msgspec.ValidationError as error:
        cause = f"not a kubeconfig: {error}"
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = "not valid YAML" + (
            f" at line {mark.line + 1}, column {mark.column + 1}: {getattr(error, 'problem', '')}" if mark else ""
        )
    raise InputError(f"{path}: {cause}")


def _parse(raw: bytes) -> object:
    try:
        return msgspec.json.decode(raw)
    except msgspec.DecodeError:
        return msgspec.json.decode(yaml_to_json.convert_first_yaml_document(raw))


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
