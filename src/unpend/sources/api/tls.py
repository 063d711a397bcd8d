"""Sets up TLS from a kubeconfig: which authority to trust, and which client certificate to present."""

import os
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from unpend.errors import InputError
from unpend.sources.api.authentication import Credential
from unpend.sources.api.kubeconfig import KubeconfigCluster


def build_ssl_context(cluster: KubeconfigCluster) -> ssl.SSLContext:
    """Builds a context that trusts the cluster's certificate authority, or the system's if the cluster names none."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, the authority need not be a root
    if cluster.insecure_skip_tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority := cluster.read_certificate_authority():
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise InputError(f"{cluster.origin}: certificate-authority holds no PEM certificate") from None
    else:
        context.load_default_certs()
    return context


def load_client_certificate(context: ssl.SSLContext, credential: Credential) -> None:
    """Makes the context present the credential's certificate, if it has one."""
    if not credential.certificate:
        return
    with _expose_as_file(credential.certificate) as certificate_path, _expose_as_file(credential.key) as key_path:
        try:
            context.load_cert_chain(certificate_path, key_path, password="")  # without a password, OpenSSL would prompt
        except ssl.SSLError:
            problem = "the client certificate and key are not a matching, unencrypted PEM pair"
            raise InputError(f"{credential.origin}: {problem}") from None


@contextmanager
def _expose_as_file(secret: bytes) -> Iterator[str]:
    """Yields a path from which the secret can be read once.

    The ssl module takes a key only by file name. A pipe has such a name, and keeps the key off the disk.
    """
    with ExitStack() as cleanup:
        read_end, write_end = os.pipe()
        cleanup.callback(os.close, read_end)
        path = Path(f"/dev/fd/{read_end}")
        with os.fdopen(write_end, "wb", buffering=0) as pipe:
            if path.exists():
                os.set_blocking(write_end, False)  # what overflows the pipe is no key, and must not hang us
                pipe.write(secret)
            else:  # Windows
                import tempfile

                path = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "pem"
                path.write_bytes(secret)
        yield str(path)
