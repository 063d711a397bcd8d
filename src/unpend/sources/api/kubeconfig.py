"""Reads kubeconfig files and merges them as kubectl does.

These files hold credentials, so no error quotes their content.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from unpend.errors import InputError
from unpend.sources.formats import yaml_to_json

SERVICE_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_MAX_CONTEXTS_SHOWN = 10


class ExecEnvVar(msgspec.Struct):
    """An environment variable to set for an exec plugin."""

    name: str = ""
    value: str = ""


class ExecPlugin(msgspec.Struct, rename="camel"):
    """A user's `exec` field: a program that prints a credential."""

    command: str = ""
    args: list[str] = []
    env: list[ExecEnvVar] = []
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(msgspec.Struct):
    """A user's `auth-provider` field. Of the providers, kubectl still supports only `oidc`."""

    name: str = ""
    config: dict[str, str] = {}


class KubeconfigExtension(msgspec.Struct):
    """Free-form settings on a cluster, such as those meant for an exec plugin."""

    name: str = ""
    extension: Any = None


class _Section(msgspec.Struct, rename="kebab", kw_only=True):
    # Where the section is defined, such as "/home/me/config: user 'admin'". Errors about it start with this.
    origin: str = ""

    def read_data_or_file(self, field: str, path: str, data: str = "") -> bytes:
        """Returns what a field holds, either in its base64 `-data` form or in the file that it names."""
        try:
            if data or not path:
                return msgspec.convert("".join(data.split()), bytes)
            return Path(path).read_bytes()
        except msgspec.ValidationError:
            raise InputError(f"{self.origin}: {field}-data is not base64") from None
        except (OSError, ValueError) as error:
            # The path is left out: a key pasted into the wrong field would be printed.
            cause = getattr(error, "strerror", "not a path")
            raise InputError(f"{self.origin}: cannot read the file that {field} names: {cause}") from None


class KubeconfigCluster(_Section):
    """An entry of `clusters`: where the API server is, and how to verify it."""

    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[KubeconfigExtension] = []

    def read_certificate_authority(self) -> bytes:
        """Returns the authority's certificates as PEM, or no bytes if the cluster names no authority."""
        return self.read_data_or_file(
            "certificate-authority", self.certificate_authority, self.certificate_authority_data
        )

    def resolve_paths(self, folder: Path) -> None:
        """Makes relative paths start at `folder`."""
        self.certificate_authority = _resolve_path(folder, self.certificate_authority)


class KubeconfigUser(_Section):
    """An entry of `users`: the credentials, and whom to impersonate."""

    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    auth_provider: AuthProvider | None = None
    exec_plugin: ExecPlugin | None = msgspec.field(default=None, name="exec")
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    def resolve_paths(self, folder: Path) -> None:
        """Makes relative paths start at `folder`. A bare command is left alone, to be looked up on PATH."""
        self.token_file = _resolve_path(folder, self.token_file)
        self.client_certificate = _resolve_path(folder, self.client_certificate)
        self.client_key = _resolve_path(folder, self.client_key)
        if self.exec_plugin and os.sep in self.exec_plugin.command:
            self.exec_plugin.command = _resolve_path(folder, self.exec_plugin.command)


class KubeconfigContext(_Section):
    """An entry of `contexts`: the names of a cluster and a user, and the default namespace."""

    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _NamedEntry(msgspec.Struct):
    """An item of `clusters`, `users` or `contexts`. Only the field that goes with its list is used."""

    name: str = ""
    cluster: KubeconfigCluster = msgspec.field(default_factory=KubeconfigCluster)
    user: KubeconfigUser = msgspec.field(default_factory=KubeconfigUser)
    context: KubeconfigContext = msgspec.field(default_factory=KubeconfigContext)


class _Kubeconfig(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_NamedEntry] = []
    users: list[_NamedEntry] = []
    contexts: list[_NamedEntry] = []


class ResolvedContext(NamedTuple):
    """A context with its cluster and its user looked up."""

    cluster: KubeconfigCluster
    user: KubeconfigUser
    # None inside a pod, where the service account stands in for a kubeconfig.
    name: str | None
    namespace: str


def resolve_context(paths: list[Path], context_name: str | None) -> ResolvedContext:
    """Merges the files and looks up the named context, or else the current one.

    The first file to define a name, or to set the current context, wins. If no context is chosen and unpend runs in a
    pod, the pod's service account is used.
    """
    clusters: dict[str, KubeconfigCluster] = {}
    users: dict[str, KubeconfigUser] = {}
    contexts: dict[str, KubeconfigContext] = {}
    for path in paths:
        kubeconfig = _read_kubeconfig(path)
        _set_origins_and_paths(kubeconfig, path)
        context_name = context_name or kubeconfig.current_context
        for entry in kubeconfig.clusters:
            clusters.setdefault(entry.name, entry.cluster)
        for entry in kubeconfig.users:
            users.setdefault(entry.name, entry.user)
        for entry in kubeconfig.contexts:
            contexts.setdefault(entry.name, entry.context)

    if not context_name:
        in_cluster_context = _find_in_cluster_context()
        if in_cluster_context:
            return in_cluster_context
    if not context_name or context_name not in contexts:
        raise InputError(_explain_missing_context(paths, context_name, sorted(contexts)))
    context = contexts[context_name]
    if context.cluster not in clusters:
        raise InputError(f"{context.origin}: its cluster {context.cluster!r} is not defined")
    user = users.get(context.user, KubeconfigUser())
    return ResolvedContext(clusters[context.cluster], user, context_name, context.namespace or "default")


def read_context_names(paths: list[Path]) -> list[str]:
    return sorted({entry.name for path in paths for entry in _read_kubeconfig(path).contexts})


def _explain_missing_context(paths: list[Path], context_name: str | None, known_names: list[str]) -> str:
    if not paths:
        return (
            "found no kubeconfig (in KUBECONFIG or ~/.kube/config), and this is not a pod in a cluster; "
            "give --kubeconfig FILE, or read a dump with --from FILE"
        )
    files = ", ".join(map(str, paths))
    problem = f"there is no context {context_name!r}" if context_name else "no current context is set"
    if not known_names:
        return f"{files}: {problem}; it has none; to read a dump, use --from FILE"
    choices = known_names[:_MAX_CONTEXTS_SHOWN]
    if len(known_names) > _MAX_CONTEXTS_SHOWN:
        choices.append("...")
    return f"{files}: {problem}; give --context with one of {', '.join(choices)}"


def _find_in_cluster_context() -> ResolvedContext | None:
    """Builds a context from the service account that is mounted in a pod. Returns None outside a pod."""
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    port = os.environ.get("KUBERNETES_SERVICE_PORT")
    token_file = SERVICE_ACCOUNT_FOLDER / "token"
    if not (host and port and token_file.is_file()):
        return None
    origin = f"the service account in {SERVICE_ACCOUNT_FOLDER}"
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = KubeconfigCluster(server, origin=origin)
    authority_file = SERVICE_ACCOUNT_FOLDER / "ca.crt"
    if authority_file.is_file():
        cluster.certificate_authority = str(authority_file)
    namespace = os.environ.get("POD_NAMESPACE")
    namespace_file = SERVICE_ACCOUNT_FOLDER / "namespace"
    if not namespace and namespace_file.is_file():
        namespace = namespace_file.read_text().strip()
    user = KubeconfigUser(token_file=str(token_file), origin=origin)
    return ResolvedContext(cluster, user, None, namespace or "default")


def _set_origins_and_paths(kubeconfig: _Kubeconfig, path: Path) -> None:
    """Notes where each section is defined, and makes its paths start at that file's folder."""
    folder = path.absolute().parent
    for entry in kubeconfig.clusters:
        entry.cluster.origin = f"{path}: cluster {entry.name!r}"
        entry.cluster.resolve_paths(folder)
    for entry in kubeconfig.users:
        entry.user.origin = f"{path}: user {entry.name!r}"
        entry.user.resolve_paths(folder)
    for entry in kubeconfig.contexts:
        entry.context.origin = f"{path}: context {entry.name!r}"


def _resolve_path(folder: Path, path: str) -> str:
    return str(folder / path) if path else ""


def _read_kubeconfig(path: Path) -> _Kubeconfig:
    try:
        document = _drop_nulls(_parse_json_or_yaml(path.read_bytes()))
        return msgspec.convert(document or {}, _Kubeconfig)
    except OSError as error:
        cause = f"cannot read this kubeconfig: {error.strerror}"
    except msgspec.ValidationError as error:
        cause = f"not a kubeconfig: {error}"
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = "not valid YAML"
        if mark := getattr(error, "problem_mark", None):
            cause += f" at line {mark.line + 1}, column {mark.column + 1}: {getattr(error, 'problem', '')}"
    raise InputError(f"{path}: {cause}")


def _parse_json_or_yaml(text: bytes) -> object:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return msgspec.json.decode(yaml_to_json.convert_first_yaml_document(text))


def _drop_nulls(value: object) -> object:
    """Removes the null entries from every mapping, so that those fields take their defaults."""
    if isinstance(value, dict):
        return {key: _drop_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_drop_nulls(item) for item in value]
    return value
