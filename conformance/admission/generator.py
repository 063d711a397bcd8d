"""Draws pods that the API server finds valid, and that break few or none of Pod Security's rules."""

from conformance.builders.dice import Dice
from conformance.objects import make

_SELDOM = 0.035
_PROFILES = ({"type": "RuntimeDefault"}, {"type": "Unconfined"}, {"type": "Localhost", "localhostProfile": "mine"})
_PROFILE_ANNOTATIONS = ("runtime/default", "unconfined", "localhost/mine")
_SELINUX_OPTIONS = (
    *({"type": name} for name in ("container_t", "container_kvm_t", "container_engine_t", "spc_t")),
    {"user": "system_u"},
    {"role": "system_r"},
    {"level": "s0:c1"},
)
_SYSCTLS = (
    *("kernel.shm_rmid_forced", "kernel.msgmax", "net.core.somaxconn", "net.ipv4.ip_local_port_range"),
    *("net.ipv4.ip_local_reserved_ports", "net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_fin_timeout"),
    *("net.ipv4.tcp_rmem", "net.ipv4.tcp_wmem", "net.ipv4.ping_group_range", "net.ipv4.tcp_notsent_lowat"),
)
_VOLUMES = (
    {"emptyDir": {}},
    {"configMap": {"name": "settings"}},
    {"secret": {"secretName": "login"}},
    {"persistentVolumeClaim": {"claimName": "data"}},
    {"csi": {"driver": "disk.example"}},
    {"projected": {"sources": []}},
    {"downwardAPI": {}},
    {"hostPath": {"path": "/var/log"}},
    {"nfs": {"server": "nfs.example.invalid", "path": "/"}},
)


def draw_pod(seed: int) -> dict:
    dice = Dice(seed)
    is_windows = dice.chance(0.12)
    spec = _draw_windows_spec(dice) if is_windows else _draw_linux_spec(dice)
    if dice.chance(0.3):
        spec["volumes"] = [{"name": f"v{number}", **source} for number, source in enumerate(dice.some(_VOLUMES))]
    pod = make("Pod", f"seed-{seed}", spec=spec)
    # The server refuses an annotation that disagrees with a field.
    if not is_windows and "appArmorProfile" not in str(spec) and dice.chance(0.08):
        key = "container.apparmor.security.beta.kubernetes.io/c0"
        pod["metadata"]["annotations"] = {key: dice.choice(_PROFILE_ANNOTATIONS)}
    elif not is_windows and "seccompProfile" not in str(spec) and dice.chance(0.6):
        key = dice.choice(
            ("seccomp.security.alpha.kubernetes.io/pod", "container.seccomp.security.alpha.kubernetes.io/c0")
        )
        pod["metadata"]["annotations"] = {key: dice.choice(_PROFILE_ANNOTATIONS)}
    return pod


def _draw_windows_spec(dice: Dice) -> dict:
    context = dice.maybe(0.6, {"runAsNonRoot": True})
    spec = {"os": {"name": "windows"}, "containers": [_draw_container(dice, 0)], "securityContext": context}
    if dice.chance(0.3):
        owner = dice.choice((spec, spec["containers"][0]))
        owner.setdefault("securityContext", {})["windowsOptions"] = {"hostProcess": True}
        spec["hostNetwork"] = True
    return spec


def _draw_linux_spec(dice: Dice) -> dict:
    spec = {"securityContext": _draw_shared_context(dice, 0.7)}
    if dice.chance(0.2):
        spec["hostUsers"] = False
    elif dice.chance(0.15):
        spec[dice.choice(("hostNetwork", "hostPID", "hostIPC"))] = dice.chance(0.8)
    if dice.chance(0.2) and not spec.get("hostNetwork") and not spec.get("hostIPC"):
        spec["securityContext"]["sysctls"] = [{"name": name, "value": "1"} for name in dice.some(_SYSCTLS)]
    containers = [_draw_container(dice, number) for number in dice.few()]
    for container in containers:
        container["securityContext"] = _draw_container_context(dice, has_user_namespace="hostUsers" in spec)
    if len(containers) > 1 and dice.chance(0.6):
        # Only a sidecar may have probes and hooks.
        spec["initContainers"] = [containers.pop() | {"restartPolicy": "Always"}]
    return spec | {"containers": containers}


def _draw_container(dice: Dice, number: int) -> dict:
    container = {"name": f"c{number}", "image": "example.invalid/app"}
    if dice.chance(0.3):
        port = 8000 + number
        container["ports"] = [{"containerPort": port, **dice.maybe(0.15, {"hostPort": port})}]
    handler = {dice.choice(("httpGet", "tcpSocket")): {"port": 80, **dice.maybe(0.5, {"host": "192.0.2.1"})}}
    if dice.chance(0.08):
        container[dice.choice(("livenessProbe", "readinessProbe", "startupProbe"))] = handler
    elif dice.chance(0.08):
        container["lifecycle"] = {dice.choice(("postStart", "preStop")): handler}
    return container


def _draw_shared_context(dice: Dice, care: float) -> dict:
    """The fields that a pod and a container both have. `care` is the chance of each one that `restricted` demands."""
    return (
        dice.maybe(care, {"runAsNonRoot": dice.chance(0.9)})
        | dice.maybe(care, {"seccompProfile": _PROFILES[dice.weighted({0: 8, 1: 1, 2: 1})]})
        | dice.maybe(0.1, {"runAsUser": dice.choice((0, 10, 1000))})
        | dice.maybe(_SELDOM, {"appArmorProfile": dice.choice(_PROFILES)})
        | dice.maybe(0.1, {"seLinuxOptions": dice.choice(_SELINUX_OPTIONS)})
    )


def _draw_container_context(dice: Dice, *, has_user_namespace: bool) -> dict:
    capabilities = dice.maybe(0.9, {"drop": [dice.weighted({"ALL": 12, "NET_RAW": 1, "all": 1})]})
    capabilities |= dice.maybe(
        0.15, {"add": dice.some(("NET_BIND_SERVICE", "CHOWN", "SETUID", "NET_ADMIN", "NET_RAW"))}
    )
    context = _draw_shared_context(dice, 0.3) | dice.maybe(0.9, {"capabilities": capabilities})
    if has_user_namespace:
        context |= dice.maybe(0.3, {"procMount": dice.choice(("Default", "Unmasked"))})
    if dice.chance(2 * _SELDOM):
        return context | {"privileged": dice.chance(0.6)}
    return context | dice.maybe(0.9, {"allowPrivilegeEscalation": dice.chance(0.05)})
