"""Installs the control plane's programs from conda-forge into a cache folder."""

import fcntl
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

RELEASES = ("1.31.4", "1.32.3", "1.33.4", "1.34.3")
NEWEST = RELEASES[-1]
TOOLS = ("etcd=3.4.16", f"kubernetes-client={NEWEST}")
HELM_RELEASES = ("3.19.0", "4.2.0")


class InstallError(Exception):
    """A program could not be installed. The message says what to do."""


@dataclass(frozen=True)
class Programs:
    """The paths of one release's programs. etcd and kubectl are the same for every release."""

    etcd: Path
    kubectl: Path
    apiserver: Path
    scheduler: Path
    controller_manager: Path


def install(release: str) -> Programs:
    """Returns the programs of one release, and installs them on first use."""
    tools = _install_packages(*TOOLS)
    server = _install_packages(f"kubernetes-server={release}")
    return Programs(
        etcd=tools / "etcd",
        kubectl=tools / "kubectl",
        apiserver=server / "kube-apiserver",
        scheduler=server / "kube-scheduler",
        controller_manager=server / "kube-controller-manager",
    )


def install_helm(release: str) -> Path:
    return _install_packages(f"kubernetes-helm={release}") / "helm"


def _find_cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unpend-conformance"


def _install_packages(*packages: str) -> Path:
    """Returns the `bin` folder of an environment that holds these packages."""
    name = "+".join(packages).replace("=", "-")
    prefix = _find_cache_folder() / name
    complete = prefix / ".complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left behind
            _create_environment(prefix, packages)
            complete.touch()
    return prefix / "bin"


def _create_environment(prefix: Path, packages: tuple[str, ...]) -> None:
    wanted = " ".join(packages)
    micromamba = shutil.which("micromamba")
    if micromamba is None:
        raise InstallError(f"micromamba is not on PATH. Install it first: it fetches {wanted} from conda-forge.")
    print(f"Installing {wanted} into {prefix}", file=sys.stderr)
    command = [micromamba, "create", "--yes", "--quiet", "--prefix", prefix]
    command += ["--override-channels", "--channel", "conda-forge", *packages]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise InstallError(f"micromamba could not install {wanted}:\n{result.stdout}{result.stderr}")
