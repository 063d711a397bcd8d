"""Node pools and their machines, in one shape whatever defines them: Terraform, eksctl, Karpenter or the nodes."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from unpend.model.objects.nodes import Taint

CloudPlatform = Literal["hetzner", "eks", "gke", "aks", ""]
MANAGED_CLOUDS: tuple[CloudPlatform, ...] = ("eks", "gke", "aks")
AutoscalerName = Literal["cluster-autoscaler", "karpenter", ""]
PoolSourceKind = Literal["kube-hetzner", "terraform", "eksctl", "karpenter", "cluster-autoscaler", "nodes"]


class MachineType(msgspec.Struct, frozen=True, kw_only=True):
    """The size of a machine, before the kubelet's reservations."""

    name: str
    platform: CloudPlatform = ""
    # Millicores, and the bytes that the provider advertises. The kernel keeps some of those.
    cpu: int
    memory: int
    arch: str = "amd64"
    # Extended resources, such as nvidia.com/gpu.
    devices: dict[str, int] = {}
    # How many pods its network interfaces allow, on a cloud where that sets the pod limit.
    max_pods: int | None = None


class KubeletReservation(NamedTuple):
    """What the kubelet keeps back, its eviction threshold included, and its pod limit."""

    cpu: int = 0
    memory: int = 0
    pods: int = 110


class PoolOrigin(NamedTuple):
    """Where a pool is defined, so that a fix can edit it there."""

    kind: PoolSourceKind
    # The user's file or folder, if there is one.
    path: str = ""
    # Where the pool stands in it, in terms that only its reader and its editor share.
    address: tuple[str | int, ...] = ()


class PoolSpec(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """A pool as its definition describes it, whether or not it has any node yet."""

    # The name as its source has it.
    name: str
    origin: PoolOrigin
    platform: CloudPlatform = ""
    machine_type: str | None = None
    # How many nodes it has by its definition, and its bounds. A pool of fixed size has all three alike.
    count: int | None = None
    min: int | None = None
    max: int | None = None
    autoscaler: AutoscalerName = ""
    control_plane: bool = False
    # All the labels and taints that its nodes get, the implicit ones included. Only the labels for hostname, OS,
    # architecture, machine type and zone are left out.
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    # The taints that the user wrote, and so can take away.
    user_taints: tuple[Taint, ...] = ()
    # The taints that its nodes lack only while the cluster is a single machine.
    multi_node_taints: tuple[Taint, ...] = ()
    zones: tuple[str, ...] = ()
    # Extended resources that are attached whatever the machine type, as GPUs are on GKE.
    devices: dict[str, int] = {}
    # Where its machines are ordered, which decides the types on sale.
    location: str = ""
    # What its kubelets reserve on a given machine, if the definition tells.
    reservation_rule: Callable[[MachineType], KubeletReservation] | None = None
    # A live node belongs to the pool if it has all these labels, or if its name matches this pattern.
    member_labels: dict[str, str] = {}
    member_pattern: str = ""
    # What its nodes' names start with, and what an autoscaler calls it, if not `name`.
    node_prefix: str = ""
    # Each value that could not be evaluated, worded for the user: "server_type (var.size has no value)".
    unknown_values: tuple[str, ...] = ()
    # Whether any of those may set labels, so that a node may have some that `labels` lacks.
    has_unknown_labels: bool = False


class AddOn(NamedTuple):
    """A Deployment or DaemonSet that a definition installs."""

    manifest: dict[str, Any]
    # A warning that goes with any direct change of it. It says who would undo that change, and when.
    caution: str = ""


class VersionRange(NamedTuple):
    """Consecutive versions of a Terraform module. It reads as "v2.10.2 to v2.12.2"."""

    first: str
    last: str

    def __str__(self) -> str:
        return self.first if self.first == self.last else f"{self.first} to {self.last}"


class PoolDefinitions(NamedTuple):
    """All that was read from the files given to `--pools`."""

    pools: Sequence[PoolSpec] = ()
    add_ons: Sequence[AddOn] = ()
    # Manifests of Karpenter's NodePools, each with its file.
    karpenter_manifests: Sequence[tuple[str, dict[str, Any]]] = ()
    # The module versions for which this holds, if the files leave that open.
    module_versions: VersionRange | None = None
    kube_version: str | None = None
    warnings: Sequence[str] = ()


class PoolChange(msgspec.Struct, frozen=True):
    """An edit of one pool. A field that is None or empty leaves that part of the pool as it is."""

    pool: PoolSpec
    machine_type: str | None = None
    count: int | None = None
    max: int | None = None
    added_labels: tuple[tuple[str, str], ...] = ()
    dropped_taints: tuple[Taint, ...] = ()
    # If this is set, the pool stays as it is, and a copy of it is added under this name, with these changes.
    copy_as: str = ""
    # The only zone of that copy.
    zone: str = ""
