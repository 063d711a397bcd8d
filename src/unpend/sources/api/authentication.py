"""Turns a kubeconfig's user into what a request carries."""

import base64
import os
import subprocess
from urllib.parse import quote

import msgspec

from unpend.errors import ClusterError, InputError
from unpend.sources.api.kubeconfig import Cluster, ExecPlugin, User, read_data_or_file
from unpend.sources.api.transport import Credential, to_one_line


class _Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None


class _ExecCredential(msgspec.Struct):
    status: _Issued


def load_credential(user: User, cluster: Cluster) -> Credential:
    """Reads the files, or runs the plugin, afresh on each call. As in kubectl, a plugin is the last resort."""
    certificate = read_data_or_file(user, "client-certificate", user.client_certificate, user.client_certificate_data)
    key = read_data_or_file(user, "client-key", user.client_key, user.client_key_data) if certificate else b""
    authorization = _authorization(user)
    if user.plugin and not (authorization or certificate):
        return _from_plugin(user, user.plugin, cluster)
    renewal = "run any kubectl command to renew the id-token" if user.auth_provider else "log in again"
    return Credential(authorization, certificate, key, user.origin, renewal)


def build_impersonation_headers(user: User, as_user: str | None, as_groups: tuple[str, ...]) -> list[tuple[str, str]]:
    """The headers for `as` and its relatives. Each flag replaces only its own field of the kubeconfig."""
    name = as_user or user.as_user
    headers = [("Impersonate-Group", group) for group in as_groups or user.as_groups]
    headers += [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if not name:
        if headers:
            raise InputError("impersonating a group, uid or extra field needs a user as well: give --as")
        return []
    headers.append(("Impersonate-User", name))
    if not all(value.isprintable() for _, value in headers):
        raise InputError("a name to impersonate holds a control character")
    return [(header, value.encode().decode("latin-1")) for header, value in headers]  # UTF-8 on the wire


def _authorization(user: User) -> str:
    token = user.token
    if user.token_file and (not token or os.access(user.token_file, os.R_OK)):
        token = read_data_or_file(user, "tokenFile", user.token_file).decode(errors="replace")
    if not token and user.auth_provider:
        if user.auth_provider.name != "oidc":
            raise InputError(
                f"{user.origin}: auth-provider {user.auth_provider.name!r} was removed from kubectl; "
                "use its exec plugin (gke-gcloud-auth-plugin for gcp, kubelogin for azure)"
            )
        token = user.auth_provider.config.get("id-token", "")
    if not token and (user.username or user.password):
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return _bearer(token, user)


def _bearer(token: str, user: User) -> str:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):  # http.client's own complaint would quote it
        raise InputError(f"{user.origin}: the token holds a line break or another character that cannot be sent")
    return token and f"Bearer {token}"


def _from_plugin(user: User, plugin: ExecPlugin, cluster: Cluster) -> Credential:
    name = f"{user.origin}: exec plugin {plugin.command!r}"
    if not (plugin.command and plugin.api_version):
        raise InputError(f"{user.origin}: exec needs both a command and an apiVersion")
    try:
        issued = msgspec.json.decode(_run(name, plugin, cluster), type=_ExecCredential).status
    except (msgspec.DecodeError, UnicodeError):
        raise ClusterError(f"{name} did not print an ExecCredential") from None
    certificate, key = issued.client_certificate_data or "", issued.client_key_data or ""
    if not (issued.token or (certificate and key)):
        raise ClusterError(f"{name} gave neither a token nor a certificate with its key")
    return Credential(_bearer(issued.token or "", user), certificate.encode(), key.encode(), name)


def _run(name: str, plugin: ExecPlugin, cluster: Cluster) -> bytes:
    """The plugin keeps our stderr, where it prompts for a login and explains a failure."""
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ClusterError(f"{name} needs a terminal, and standard input is not one")
    spec = {"interactive": interactive} | ({"cluster": _described(cluster)} if plugin.provide_cluster_info else {})
    request = msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec})
    variables = {variable.name: variable.value for variable in plugin.env}
    try:
        return subprocess.run(  # noqa: S603 - running it is what the user's kubeconfig asks for
            [plugin.command, *plugin.args],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": request.decode()},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout
    except subprocess.CalledProcessError as error:
        raise ClusterError(f"{name} failed with exit code {error.returncode}") from None
    except FileNotFoundError:
        raise ClusterError(f"{name} was not found. {to_one_line(plugin.install_hint)}".strip()) from None
    except (OSError, ValueError) as error:
        raise ClusterError(f"{name} cannot be run: {getattr(error, 'strerror', error)}") from None


def _described(cluster: Cluster) -> dict[str, object]:
    settings = {extension.name: extension.extension for extension in cluster.extensions}
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": cluster.read_certificate_authority(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": settings.get("client.authentication.k8s.io/exec"),
    }
    return {field: value for field, value in fields.items() if value}
