"""Turns a kubeconfig's user into what a request carries: a token, a client certificate, impersonation headers."""

import base64
import os
import subprocess
from urllib.parse import quote

import msgspec

from unpend.errors import ClusterError, InputError, to_one_line
from unpend.sources.api.kubeconfig import ExecPlugin, KubeconfigCluster, KubeconfigUser


class Credential(msgspec.Struct, frozen=True):
    """What proves who the user is. It is empty for an anonymous user, and its repr shows no secret."""

    # The value of the Authorization header.
    authorization: str = ""
    # A client certificate and its key, as PEM.
    certificate: bytes = b""
    key: bytes = b""
    # Where it comes from. Errors about it start with this.
    origin: str = ""
    # What to do once the server rejects it.
    renewal_advice: str = "log in again"

    def __repr__(self) -> str:
        return f"<credential of {self.origin}>"


class _ExecCredentialStatus(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None


class _ExecCredential(msgspec.Struct):
    status: _ExecCredentialStatus


def load_credential(user: KubeconfigUser, cluster: KubeconfigCluster) -> Credential:
    """Reads the user's files, or runs the exec plugin, afresh on each call.

    As in kubectl, the plugin runs only if the user has no other credential.
    """
    certificate = user.read_data_or_file("client-certificate", user.client_certificate, user.client_certificate_data)
    key = user.read_data_or_file("client-key", user.client_key, user.client_key_data) if certificate else b""
    authorization = _build_authorization_header(user)
    if user.exec_plugin and not (authorization or certificate):
        return _load_plugin_credential(user, user.exec_plugin, cluster)
    renewal_advice = "run any kubectl command to renew the id-token" if user.auth_provider else "log in again"
    return Credential(authorization, certificate, key, user.origin, renewal_advice)


def build_impersonation_headers(
    user: KubeconfigUser, as_user: str | None, as_groups: tuple[str, ...]
) -> list[tuple[str, str]]:
    """Builds the `Impersonate-*` headers. `--as` and `--as-group` each replace only their own field of the user."""
    headers = [("Impersonate-Group", group) for group in as_groups or user.as_groups]
    if user.as_uid:
        headers.append(("Impersonate-Uid", user.as_uid))
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    user_name = as_user or user.as_user
    if user_name:
        headers.append(("Impersonate-User", user_name))
    elif headers:
        raise InputError("impersonating a group, uid or extra field needs a user as well: give --as")
    if not all(value.isprintable() for _, value in headers):
        raise InputError("a name to impersonate holds a control character")
    # Headers are sent as Latin-1, so this puts UTF-8 on the wire.
    return [(header, value.encode().decode("latin-1")) for header, value in headers]


def _build_authorization_header(user: KubeconfigUser) -> str:
    token = _read_token(user)
    if not token and (user.username or user.password):
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return _build_bearer_header(token, user)


def _read_token(user: KubeconfigUser) -> str:
    """Takes the token from `tokenFile`, from `token` if that file is unreadable, or else from the auth provider."""
    token = user.token
    if user.token_file and (not token or os.access(user.token_file, os.R_OK)):
        token = user.read_data_or_file("tokenFile", user.token_file).decode(errors="replace")
    if token or not user.auth_provider:
        return token
    if user.auth_provider.name != "oidc":
        raise InputError(
            f"{user.origin}: auth-provider {user.auth_provider.name!r} was removed from kubectl; "
            "use its exec plugin (gke-gcloud-auth-plugin for gcp, kubelogin for azure)"
        )
    return user.auth_provider.config.get("id-token", "")


def _build_bearer_header(token: str, user: KubeconfigUser) -> str:
    token = token.strip()
    if not token:
        return ""
    if not (token.isascii() and token.isprintable()):  # http.client's own error would quote the token
        raise InputError(f"{user.origin}: the token holds a line break or another character that cannot be sent")
    return f"Bearer {token}"


def _load_plugin_credential(user: KubeconfigUser, plugin: ExecPlugin, cluster: KubeconfigCluster) -> Credential:
    if not (plugin.command and plugin.api_version):
        raise InputError(f"{user.origin}: exec needs both a command and an apiVersion")
    origin = f"{user.origin}: exec plugin {plugin.command!r}"
    try:
        status = msgspec.json.decode(_run_plugin(plugin, cluster, origin), type=_ExecCredential).status
    except (msgspec.DecodeError, UnicodeError):
        raise ClusterError(f"{origin} did not print an ExecCredential") from None
    certificate = status.client_certificate_data or ""
    key = status.client_key_data or ""
    if not (status.token or (certificate and key)):
        raise ClusterError(f"{origin} gave neither a token nor a certificate with its key")
    return Credential(_build_bearer_header(status.token or "", user), certificate.encode(), key.encode(), origin)


def _run_plugin(plugin: ExecPlugin, cluster: KubeconfigCluster, origin: str) -> bytes:
    """Returns what the plugin prints. It shares our stderr, where it prompts for a login and explains a failure."""
    is_interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not is_interactive:
        raise ClusterError(f"{origin} needs a terminal, and standard input is not one")
    spec: dict[str, object] = {"interactive": is_interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _build_cluster_info(cluster)
    exec_info = msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec})
    variables = {variable.name: variable.value for variable in plugin.env}
    try:
        return subprocess.run(  # noqa: S603 - running it is what the user's kubeconfig asks for
            [plugin.command, *plugin.args],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": exec_info.decode()},
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout
    except subprocess.CalledProcessError as error:
        raise ClusterError(f"{origin} failed with exit code {error.returncode}") from None
    except FileNotFoundError:
        raise ClusterError(f"{origin} was not found. {to_one_line(plugin.install_hint)}".strip()) from None
    except (OSError, ValueError) as error:
        raise ClusterError(f"{origin} cannot be run: {getattr(error, 'strerror', error)}") from None


def _build_cluster_info(cluster: KubeconfigCluster) -> dict[str, object]:
    """Builds `spec.cluster` for a plugin that sets `provideClusterInfo`."""
    extensions = {extension.name: extension.extension for extension in cluster.extensions}
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": cluster.read_certificate_authority(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": extensions.get("client.authentication.k8s.io/exec"),
    }
    return {field: value for field, value in fields.items() if value}
