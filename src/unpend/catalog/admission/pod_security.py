"""The Pod Security Standards: which values each level allows in which fields, and what each check is called.

The rules follow kubernetes.io/docs/concepts/security/pod-security-standards, up to version 1.37.
conformance/admission/test_pod_security.py holds them against the real API server.
"""

from collections.abc import Sequence
from typing import NamedTuple

from unpend.text.english import format_list

# From the loosest to the strictest.
LEVELS = ("privileged", "baseline", "restricted")
ENFORCE_VERSION_LABEL = "pod-security.kubernetes.io/enforce-version"


class Check(NamedTuple):
    """How to word one of the API server's checks."""

    # What the level forbids.
    phrase: str
    remedy: str
    # Whether a pod that fails this check is likely to be a node agent, which cannot do without it.
    is_host_access: bool = False


# By the name that the API server gives each check, in lower case.
CHECKS = {
    "host namespaces": Check("host namespaces", "remove hostNetwork, hostPID and hostIPC", is_host_access=True),
    "hostport": Check("host ports", "remove each hostPort", is_host_access=True),
    "hostpath volumes": Check("hostPath volumes", "remove the hostPath volumes", is_host_access=True),
    "hostprocess": Check("host processes", "remove windowsOptions.hostProcess", is_host_access=True),
    "privileged": Check("privileged containers", "remove privileged: true", is_host_access=True),
    "restricted volume types": Check(
        "some volume types", "replace those volumes by a claim, an emptyDir, a ConfigMap or a Secret"
    ),
    "allowprivilegeescalation != false": Check("privilege escalation", "set allowPrivilegeEscalation: false"),
    "non-default capabilities": Check("added capabilities", "take those capabilities out of capabilities.add"),
    "unrestricted capabilities": Check(
        "capabilities", "set capabilities.drop: [ALL], and add none but NET_BIND_SERVICE"
    ),
    "runasnonroot != true": Check("a user that may be root", "set runAsNonRoot: true"),
    "runasuser=0": Check("user 0", "set a runAsUser other than 0"),
    "seccompprofile": Check("running without seccomp", "set seccompProfile.type: RuntimeDefault"),
    "forbidden apparmor profile": Check("its AppArmor profile", "use the AppArmor profile RuntimeDefault"),
    "selinuxoptions": Check("its SELinux options", "remove the type, user and role from seLinuxOptions"),
    "procmount": Check("an unmasked /proc", "remove procMount"),
    "forbidden sysctls": Check("unsafe sysctls", "remove those sysctls"),
    "probe or lifecycle host": Check("a host in a probe or hook", "remove host from the probes and hooks"),
}


def get_check(name: str) -> Check:
    """A check that is newer than the table is quoted as it stands."""
    return CHECKS.get(name, Check(name, f"correct {name}"))


def format_objections(objections: Sequence[tuple[str, str]]) -> str:
    """Names each check with what it is about, which is said once if it is the same for all."""
    subjects = {subject for _, subject in objections}
    if len(objections) > 1 and len(subjects) == 1:
        phrases = format_list((get_check(check).phrase for check, _ in objections), most=len(objections))
        return f"{phrases} (all in {subjects.pop()})"
    return format_list(
        (f"{get_check(check).phrase} ({subject})" for check, subject in objections), most=len(objections)
    )


class Setting(NamedTuple):
    """A value that a fix may write to meet a rule."""

    value: object
    # What the program must then do without.
    takes_away: str
    # Whether the field is a list that must hold the value.
    is_list_item: bool = False
    # The server finds the value invalid in a pod that breaks this rule.
    only_if: "Rule | None" = None


class PodTrait(NamedTuple):
    """A field of a pod's spec and its value, which count from a version of the standards on."""

    field: str
    value: object
    since: int = 0


class Rule(NamedTuple):
    """Limits the values of one field. A version is the minor number of Kubernetes 1.x."""

    check: str
    # Paths within the pod's template and within each container. Steps are joined by spaces, since the key of an
    # annotation has dots. Each is a regular expression for a key, or for the index of a list's item.
    pod_field: str = ""
    container_field: str = ""
    # A regular expression for the values that pass, in JSON's spelling without quotes. An unset field passes too.
    allowed: str = ""
    # The loosest level that has the rule.
    level: str = "baseline"
    since: int = 0
    # The first version without the rule.
    until: int = 1000
    # If there is one, no container may be left without the field. The pod's own field counts for all of them.
    demands: Setting | None = None
    only_for: PodTrait | None = None
    waived_for: PodTrait | None = None
    # A check of the baseline that this rule covers, and that the server then no longer names.
    replaces: str = ""


WINDOWS = PodTrait("os name", "windows", since=25)
_USER_NAMESPACE = PodTrait("hostUsers", value=False, since=35)
_HOST_NETWORK = PodTrait("hostNetwork", value=True)

APP_ARMOR_ANNOTATION_PREFIX = "container.apparmor.security.beta.kubernetes.io/"
SECCOMP_ANNOTATION_PREFIXES = (
    "seccomp.security.alpha.kubernetes.io/pod",
    "container.seccomp.security.alpha.kubernetes.io/",
)
_PROFILE_TYPES = "RuntimeDefault|Localhost"
_DEFAULT_CAPABILITIES = (
    "AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|NET_BIND_SERVICE|SETFCAP|SETGID|SETPCAP|SETUID|SYS_CHROOT"
)
_PLAIN_VOLUME_FIELDS = "name|configMap|csi|downwardAPI|emptyDir|ephemeral|image|persistentVolumeClaim|projected|secret"
_SELINUX_TYPES = "|container_t|container_init_t|container_kvm_t"
# By the version that first allows them.
_SAFE_SYSCTLS = {
    0: r"kernel\.shm_rmid_forced|net\.ipv4\.(ip_local_port_range|tcp_syncookies|ping_group_range)"
    r"|net\.ipv4\.ip_unprivileged_port_start",
    27: r"net\.ipv4\.ip_local_reserved_ports",
    29: r"net\.ipv4\.tcp_(keepalive_time|keepalive_intvl|keepalive_probes|fin_timeout)",
    32: r"net\.ipv4\.tcp_(rmem|wmem)",
    37: r"net\.ipv4\.tcp_(slow_start_after_idle|notsent_lowat)",
}


def _limit_security_context(check: str, field: str, allowed: str) -> Rule:
    """For a field that the pod's security context has as well as each container's."""
    return Rule(check, f"spec securityContext {field}", f"securityContext {field}", allowed)


def _limit_sysctls(until: int) -> Rule:
    """A sysctl is never taken off the list, so the oldest rule that still holds is the strictest."""
    allowed = "|".join(names for since, names in _SAFE_SYSCTLS.items() if since < until)
    return Rule("forbidden sysctls", r"spec securityContext sysctls \d+ name", allowed=allowed, until=until)


_SECCOMP = _limit_security_context("seccompprofile", "seccompProfile type", _PROFILE_TYPES)._replace(since=19)
_SECCOMP_ANNOTATIONS = Rule(
    "seccompprofile",
    f"metadata annotations ({'|'.join(SECCOMP_ANNOTATION_PREFIXES)}).*",
    allowed="runtime/default|docker/default",
)
_PROC_MOUNT = Rule("procmount", container_field="securityContext procMount", allowed="Default")
_ADDED_CAPABILITIES = r"securityContext capabilities add \d+"

RULES = (
    _limit_security_context("hostprocess", "windowsOptions hostProcess", "false"),
    Rule("host namespaces", "spec hostNetwork|hostPID|hostIPC", allowed="false"),
    Rule("privileged", container_field="securityContext privileged", allowed="false"),
    Rule("non-default capabilities", container_field=_ADDED_CAPABILITIES, allowed=_DEFAULT_CAPABILITIES),
    Rule("hostpath volumes", r"spec volumes \d+ hostPath"),
    Rule("hostport", container_field=r"ports \d+ hostPort", allowed="0"),
    # On the host's network, the server makes a host port of each container port.
    Rule("hostport", container_field=r"ports \d+ containerPort", allowed="0", only_for=_HOST_NETWORK),
    Rule("probe or lifecycle host", container_field=r"\w+Probe httpGet|tcpSocket host", since=34),
    Rule("probe or lifecycle host", container_field="lifecycle postStart|preStop httpGet|tcpSocket host", since=34),
    _limit_security_context("forbidden apparmor profile", "appArmorProfile type", _PROFILE_TYPES),
    Rule(
        "forbidden apparmor profile",
        f"metadata annotations {APP_ARMOR_ANNOTATION_PREFIX}.*",
        allowed="|runtime/default|localhost/.*",
    ),
    _limit_security_context("selinuxoptions", "seLinuxOptions user|role", ""),
    _limit_security_context("selinuxoptions", "seLinuxOptions type", _SELINUX_TYPES)._replace(until=31),
    _limit_security_context("selinuxoptions", "seLinuxOptions type", f"{_SELINUX_TYPES}|container_engine_t"),
    _PROC_MOUNT._replace(waived_for=_USER_NAMESPACE),
    _SECCOMP,
    _SECCOMP_ANNOTATIONS._replace(allowed=f"{_SECCOMP_ANNOTATIONS.allowed}|localhost/.*", until=19),
    *map(_limit_sysctls, (27, 29, 32, 37, 1000)),
    _PROC_MOUNT._replace(level="restricted", since=35),
    Rule(
        "restricted volume types",
        rf"spec volumes \d+ (?!({_PLAIN_VOLUME_FIELDS})$).+",
        level="restricted",
        replaces="hostpath volumes",
    ),
    _limit_security_context("runasnonroot != true", "runAsNonRoot", "true")._replace(
        level="restricted",
        demands=Setting(value=True, takes_away="root"),
        waived_for=_USER_NAMESPACE,
    ),
    _limit_security_context("runasuser=0", "runAsUser", "(?!0$).*")._replace(
        level="restricted", since=23, waived_for=_USER_NAMESPACE
    ),
    Rule(
        "allowprivilegeescalation != false",
        container_field="securityContext allowPrivilegeEscalation",
        allowed="false",
        level="restricted",
        since=8,
        demands=Setting(value=False, takes_away="setuid programs such as sudo"),
        waived_for=WINDOWS,
    ),
    Rule(
        "unrestricted capabilities",
        container_field=_ADDED_CAPABILITIES,
        allowed="NET_BIND_SERVICE",
        level="restricted",
        since=22,
        waived_for=WINDOWS,
        replaces="non-default capabilities",
    ),
    Rule(
        "unrestricted capabilities",
        container_field="securityContext capabilities drop",
        allowed=".*",
        level="restricted",
        since=22,
        demands=Setting("ALL", "capabilities such as CHOWN", is_list_item=True),
        waived_for=WINDOWS,
    ),
    _SECCOMP._replace(
        level="restricted",
        demands=Setting("RuntimeDefault", "system calls that seccomp blocks by default", only_if=_SECCOMP_ANNOTATIONS),
        waived_for=WINDOWS,
        replaces="seccompprofile",
    ),
)
