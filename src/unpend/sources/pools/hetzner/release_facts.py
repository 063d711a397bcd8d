"""What each release of the kube-hetzner module does, taken from its source.

A fact that has changed over time is a dict from the release that brought each value to that value. Read such a dict
with `look_up_for_version`.
"""

from typing import Any, TypeVar

ModuleVersion = tuple[int, int, int]
_Fact = TypeVar("_Fact")

CONTROL_PLANE_POOLS = "control_plane_nodepools"
AGENT_POOLS = "agent_nodepools"
AUTOSCALER_POOLS = "autoscaler_nodepools"
POOL_LISTS = (CONTROL_PLANE_POOLS, AGENT_POOLS, AUTOSCALER_POOLS)

# The last patch release of 2.0, 2.1 and so on.
_LAST_PATCHES = {2: (9, 7, 6, 2, 1, 3, 3, 2, 6, 3, 2, 8, 2, 5, 6, 4, 1, 4, 5, 3, 1, 0), 3: (1, 0)}
MODULE_RELEASES: list[ModuleVersion] = [
    (major, minor, patch)
    for major, last_patches in _LAST_PATCHES.items()
    for minor, last_patch in enumerate(last_patches)
    for patch in range(last_patch + 1)
]

ALWAYS = (0, 0, 0)
V3 = (3, 0, 0)
NEVER = (1 << 30, 0, 0)
AUTOSCALER_POOL_LABELS_SINCE = (2, 9, 0)
# A file that sets one of these was not written for an older release.
POOL_FIELDS_SINCE = {
    (AGENT_POOLS, "nodes"): (2, 13, 0),
    (CONTROL_PLANE_POOLS, "nodes"): V3,
    (AUTOSCALER_POOLS, "labels"): AUTOSCALER_POOL_LABELS_SINCE,
    (AUTOSCALER_POOLS, "taints"): AUTOSCALER_POOL_LABELS_SINCE,
}
POOL_KUBELET_ARGS_SINCE = {CONTROL_PLANE_POOLS: (2, 10, 2), AGENT_POOLS: (2, 10, 2), AUTOSCALER_POOLS: (2, 13, 4)}
# Whether a pool's own kubelet_args follow the shared ones, and so win over them.
POOL_KUBELET_ARGS_COME_LAST = {ALWAYS: True, (2, 17, 2): False, V3: True}
# From this release on, zram earns a node the swap label too, and autoscaled nodes get that label.
ZRAM_IS_SWAP_SINCE = (2, 19, 0)
# From this release on, the autoscaler's replicas and resources can be set.
AUTOSCALER_VARIABLES_SINCE = (2, 19, 0)
LAST_WITH_BROKEN_TOLERATIONS = (3, 1, 0)

# The arguments that we read, each with the first release that has it and the first that lacks it again.
MODULE_ARGUMENTS: dict[str, tuple[ModuleVersion, ModuleVersion]] = {
    "cluster_name": (ALWAYS, NEVER),
    "use_cluster_name_in_node_name": (ALWAYS, NEVER),
    "allow_scheduling_on_control_plane": (ALWAYS, NEVER),
    "cluster_autoscaler_extra_args": (ALWAYS, NEVER),
    "exclude_agents_from_external_load_balancers": ((2, 18, 5), NEVER),
    "cluster_autoscaler_replicas": (AUTOSCALER_VARIABLES_SINCE, NEVER),
    "cluster_autoscaler_resource_limits": (AUTOSCALER_VARIABLES_SINCE, NEVER),
    "cluster_autoscaler_resource_values": (AUTOSCALER_VARIABLES_SINCE, NEVER),
    **dict.fromkeys(
        (
            "automatically_upgrade_k3s",
            "autoscaler_labels",
            "autoscaler_taints",
            "initial_k3s_channel",
            "install_k3s_version",
            "k3s_global_kubelet_args",
            "k3s_control_plane_kubelet_args",
            "k3s_agent_kubelet_args",
            "k3s_autoscaler_kubelet_args",
        ),
        (ALWAYS, V3),
    ),
    **dict.fromkeys(
        (
            "automatically_upgrade_kubernetes",
            "cluster_autoscaler_tolerations",
            "enable_system_upgrade_controller",
            "kubernetes_distribution",
            "k3s_channel",
            "k3s_version",
            "global_kubelet_args",
            "control_plane_kubelet_args",
            "agent_kubelet_args",
            "autoscaler_kubelet_args",
        ),
        (V3, NEVER),
    ),
}

_SYSTEM_RESERVED = "system-reserved=cpu=250m,memory=300Mi"
_AGENT_KUBELET_ARGS = ["kube-reserved=cpu=50m,memory=300Mi,ephemeral-storage=1Gi", _SYSTEM_RESERVED]
DEFAULT_KUBELET_ARGS = {
    CONTROL_PLANE_POOLS: ["kube-reserved=cpu=250m,memory=1500Mi,ephemeral-storage=1Gi", _SYSTEM_RESERVED],
    AGENT_POOLS: _AGENT_KUBELET_ARGS,
    AUTOSCALER_POOLS: _AGENT_KUBELET_ARGS,
}
# From v3 on, this takes the place of that 1500Mi. It maps a machine's minimum size in GiB to the MiB reserved.
CONTROL_PLANE_KUBE_RESERVED = {0: 512, 8: 1024, 16: 1500}

CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"
MASTER_ROLE = "node-role.kubernetes.io/master"
LAST_K3S_MINOR_WITH_MASTER = 33
NO_LOAD_BALANCERS_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"
SWAP_LABEL = "node.kubernetes.io/server-swap"
# Hetzner's CSI driver sets this label, and its cloud controller sets the region and the zone.
VOLUME_LOCATION_LABEL = "csi.hetzner.cloud/location"
ZONE_BY_LOCATION = {
    "fsn1": "fsn1-dc14",
    "nbg1": "nbg1-dc3",
    "hel1": "hel1-dc2",
    "ash": "ash-dc1",
    "hil": "hil-dc1",
    "sin": "sin-dc1",
}

# The autoscaler tolerates the taints of these keys, and requires the label of the last.
AUTOSCALER_ROLES = {ALWAYS: (CONTROL_PLANE_ROLE, MASTER_ROLE), (2, 13, 0): (CONTROL_PLANE_ROLE,)}
_AUTOSCALER_LIMITS = {"cpu": "100m", "memory": "300Mi"}
AUTOSCALER_RESOURCES = {
    ALWAYS: {"requests": _AUTOSCALER_LIMITS, "limits": _AUTOSCALER_LIMITS},
    V3: {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": _AUTOSCALER_LIMITS},
}

# These are the same in rancher/system-upgrade-controller v0.13.2 to v0.18.0. The controller requests no resources.
UPGRADE_CONTROLLER_TOLERATIONS: list[dict[str, Any]] = [
    {"key": "CriticalAddonsOnly", "operator": "Exists"},
    {"key": MASTER_ROLE, "operator": "Exists", "effect": "NoSchedule"},
    {"key": "node-role.kubernetes.io/controlplane", "operator": "Exists", "effect": "NoSchedule"},
    {"key": CONTROL_PLANE_ROLE, "operator": "Exists", "effect": "NoSchedule"},
    {"key": "node-role.kubernetes.io/etcd", "operator": "Exists", "effect": "NoExecute"},
]


def look_up_for_version(version: ModuleVersion, history: dict[ModuleVersion, _Fact]) -> _Fact:
    """Returns the value that was brought by the latest release up to this one."""
    return history[max(since for since in history if since <= version)]
