"""Runs a real control plane on loopback, with no containers and no kubelet."""

import json
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from conformance.control_plane import programs
from conformance.control_plane.api import Api, ApiError
from conformance.control_plane.processes import Process, ProgramExitedError, find_free_ports, run_command, wait_for

ADMIN = "admin"
UNPRIVILEGED_USERS = ("alice", "bob", "carol")
CONTROLLERS = (
    "daemonset",
    "deployment",
    "replicaset",
    "statefulset",
    "job",
    "resourcequota",
    "disruption",
    "taint-eviction-controller",
    "garbagecollector",
    "persistentvolume-binder",
    "ephemeral-volume",
)
# Each of these leaves work for a kubelet or a controller that does not run here.
DISABLED_ADMISSION = ("ServiceAccount", "TaintNodesByCondition", "StorageObjectInUseProtection")
# These lift the controller manager's limit on requests, which would slow a large cluster down.
UNTHROTTLED = ("--kube-api-qps=1000", "--kube-api-burst=1000")
POLICY_API = "admissionregistration.k8s.io/v1beta1"
# The API server's flags that turn MutatingAdmissionPolicy on.
POLICY_FLAGS = ("--feature-gates=MutatingAdmissionPolicy=true", f"--runtime-config={POLICY_API}=true")
START_ATTEMPTS = 3


class ControlPlane:
    """Runs etcd and kube-apiserver for the length of a `with` block. `api` is the admin's client.

    RBAC is on, and the unprivileged users have no rights until a binding gives them some.
    """

    def __init__(
        self,
        release: str = programs.NEWEST,
        *,
        scheduler: bool = False,
        controller_manager: bool = False,
        apiserver_flags: Sequence[str] = (),
    ):
        self.release = release
        self.programs = programs.install(release)
        self.tokens = {user: secrets.token_hex(16) for user in (ADMIN, *UNPRIVILEGED_USERS)}
        self._with_scheduler = scheduler
        self._with_controller_manager = controller_manager
        self._apiserver_flags = apiserver_flags

    def __enter__(self) -> Self:
        for _ in range(START_ATTEMPTS - 1):
            try:
                return self._start()
            except ProgramExitedError as error:  # a free port can be taken before the program binds it
                if "address already in use" not in str(error):
                    raise
        return self._start()

    def __exit__(self, *_) -> None:
        self._cleanup.close()

    @property
    def server(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    @property
    def certificate(self) -> Path:
        return self.folder / "apiserver.crt"

    def kubeconfig(self, user: str = ADMIN, *, namespace: str = "default", path: Path | None = None) -> Path:
        """Writes a kubeconfig whose only context, `conformance`, is this user on this server."""
        cluster = {"server": self.server, "certificate-authority": str(self.certificate)}
        context = {"cluster": "conformance", "user": user, "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "conformance",
            "clusters": [{"name": "conformance", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self.tokens[user]}}],
            "contexts": [{"name": "conformance", "context": context}],
        }
        path = path or self.folder / f"{user}-{secrets.token_hex(4)}.kubeconfig"
        path.write_text(json.dumps(config, indent=2))
        return path

    def kubectl(self, *arguments: str | Path, user: str = ADMIN, stdin: str = "") -> str:
        """Returns what kubectl prints. A failure raises, with kubectl's own message."""
        command = [self.programs.kubectl, "--kubeconfig", self.kubeconfig(user)]
        command += ["--cache-dir", self.folder / "kubectl-cache", *arguments]
        result = run_command(*command, stdin=stdin)
        if result.returncode != 0:
            raise RuntimeError(f"kubectl {' '.join(map(str, arguments))}: {result.stderr}")
        return result.stdout

    def start_scheduler(self, config: dict | None = None) -> Process:
        """Starts kube-scheduler. `config` holds further fields of its KubeSchedulerConfiguration."""
        path = self.folder / "scheduler.json"
        defaults = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig()), "qps": 1000, "burst": 1000},
            "leaderElection": {"leaderElect": False},
            "percentageOfNodesToScore": 100,
        }
        path.write_text(json.dumps(defaults | (config or {})))
        return self._run(self.programs.scheduler, f"--config={path}", "--secure-port=0")

    def start_controller_manager(self, controllers: Sequence[str] = CONTROLLERS, *flags: str) -> Process:
        return self._run(
            self.programs.controller_manager,
            f"--kubeconfig={self.kubeconfig()}",
            f"--controllers={','.join(controllers)}",
            "--leader-elect=false",
            "--secure-port=0",
            *flags,
        )

    def _start(self) -> Self:
        self._cleanup = ExitStack()
        try:
            self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="unpend-conformance-")))
            self.port, self.etcd_port, peer_port = find_free_ports(3)
            etcd = self._start_etcd(self.etcd_port, peer_port)
            apiserver = self._start_apiserver(self.etcd_port)
            wait_for("kube-apiserver to be ready", lambda: self._try_to_connect(etcd, apiserver))
            if self._with_scheduler:
                self.start_scheduler()
            if self._with_controller_manager:
                self.start_controller_manager()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def _start_etcd(self, port: int, peer_port: int) -> Process:
        return self._run(
            self.programs.etcd,
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls=http://127.0.0.1:{port}",
            f"--advertise-client-urls=http://127.0.0.1:{port}",
            f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
            "--unsafe-no-fsync",
        )

    def _start_apiserver(self, etcd_port: int) -> Process:
        token_file = self.folder / "tokens.csv"
        groups = {ADMIN: "system:masters"} | dict.fromkeys(UNPRIVILEGED_USERS, "developers")
        token_file.write_text("".join(f"{token},{user},{user},{groups[user]}\n" for user, token in self.tokens.items()))
        # The server makes its serving key before it loads the service account key, so one key serves as both.
        key = self.folder / "apiserver.key"
        return self._run(
            self.programs.apiserver,
            f"--etcd-servers=http://127.0.0.1:{etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--cert-dir={self.folder}",
            f"--token-auth-file={token_file}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer={self.server}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
            "--allow-privileged",
            f"--disable-admission-plugins={','.join(DISABLED_ADMISSION)}",
            *self._apiserver_flags,
        )

    def _try_to_connect(self, *processes: Process) -> bool:
        for process in processes:
            process.check_running()
        try:
            self.api = Api(self.port, self.certificate, self.tokens[ADMIN])
            self._cleanup.callback(self.api.close)
            self.api.request("GET", "/readyz")
            self.api.request("GET", "/api/v1/namespaces/default")
        except (OSError, ApiError):
            return False
        return True

    def _run(self, program: Path, *flags: str) -> Process:
        process = Process([program, *flags], self.folder / f"{program.name}.log")
        self._cleanup.callback(process.stop)
        return process
