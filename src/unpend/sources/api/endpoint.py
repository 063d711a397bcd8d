"""Works out the address of an API server, and the proxy through which it is reached."""

from urllib3.util import Url, parse_url

from unpend.errors import InputError
from unpend.sources.api import proxy_env
from unpend.sources.api.kubeconfig import KubeconfigCluster

HTTP_SCHEMES = ("https", "http")
SOCKS_SCHEMES = ("socks5", "socks5h")


class ServerEndpoint:
    """An API server and how to reach it. As text, it names the server and the proxy without their passwords."""

    def __init__(self, cluster: KubeconfigCluster, timeout: float | None) -> None:
        self.cluster = cluster
        # The limit in seconds for one whole request, from --request-timeout.
        self.timeout = timeout
        self.server = _parse_server_url(cluster)
        self.proxy = _find_proxy(cluster, self.server)
        self.address = format_without_credentials(self.server).rstrip("/")

    def __str__(self) -> str:
        if self.proxy:
            return f"{self.address} (through the proxy {format_without_credentials(self.proxy)})"
        return self.address

    @property
    def can_send_credentials(self) -> bool:
        """Whether credentials can be sent without crossing a network in the clear."""
        return self.server.scheme == "https" or (proxy_env.is_loopback(self.server) and not self.proxy)


def format_without_credentials(url: Url) -> str:
    return Url(url.scheme, None, url.host, url.port, url.path).url


def _parse_server_url(cluster: KubeconfigCluster) -> Url:
    has_tls_settings = (
        cluster.certificate_authority or cluster.certificate_authority_data or cluster.insecure_skip_tls_verify
    )
    default_scheme = "https" if has_tls_settings else "http"
    return _parse_url(cluster.server, default_scheme, HTTP_SCHEMES, f"{cluster.origin}: server")


def _find_proxy(cluster: KubeconfigCluster, server: Url) -> Url | None:
    schemes = HTTP_SCHEMES + SOCKS_SCHEMES
    if cluster.proxy_url:
        return _parse_url(cluster.proxy_url, "http", schemes, f"{cluster.origin}: proxy-url")
    if proxy_url := proxy_env.find_proxy_in_environment(server):
        return _parse_url(proxy_url, "http", schemes, f"{server.scheme}_proxy".upper())
    return None


def _parse_url(text: str, default_scheme: str, schemes: tuple[str, ...], field: str) -> Url:
    """Parses a URL. The error names the field and not its text, which may hold a password."""
    try:
        url = parse_url(text if "://" in text else f"{default_scheme}://{text}")
    except ValueError:
        url = Url()
    if not url.host or url.scheme not in schemes:
        raise InputError(f"{field} is not a URL that begins with {' or '.join(schemes)}")
    return url
