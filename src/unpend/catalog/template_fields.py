"""The fields of a pod template: what people call each, and which of them can bring about which cause.

A field is written with dots, from the pod's spec or from its container, and without the names of list items:
`resources.limits.memory`, `env.value`. It stands for all that is under it too. `containers` is a whole container.
"""

from typing import Literal, NamedTuple


class Suspect(NamedTuple):
    """A field whose change can bring a cause about. `{resource}` is what follows the colon in the cause's code."""

    field: str
    # For an amount: only a change in this direction counts, or setting it for the first time.
    only_if: Literal["raised", "lowered"] | None = None


def _suspect(*fields: str) -> tuple[Suspect, ...]:
    return tuple(map(Suspect, fields))


CHECKSUM_FIELD = "checksum"
RESTART_FIELD = "restartedAt"
# Labels that a chart stamps on its pods with each release.
VERSION_LABELS = ("helm.sh/chart", "chart", "app.kubernetes.io/version", "version")
# In the key of an annotation that holds a hash of a ConfigMap or a Secret.
CHECKSUM_WORDS = ("checksum", "hash", "sha256")
# Fields of a container that play no part in whether its pod gets a node.
UNSEEN_BY_SCHEDULER = frozenset(
    ("image", "command", "args", "env", "envFrom", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe")
)

_ADDED_CONTAINER = (Suspect("containers", "raised"), Suspect("initContainers", "raised"))
_IMAGE = (Suspect("image"), *_ADDED_CONTAINER)
_COMMAND = _suspect("command", "args", "workingDir")
_SETTINGS = _suspect("env", "envFrom")
_MOUNTS = _suspect("volumes", "volumeMounts", "volumeDevices")
_PRIVILEGES = _suspect("securityContext", "hostNetwork", "hostPID", "hostIPC", "hostUsers", "serviceAccountName")
_PLACEMENT = _suspect("nodeSelector", "affinity.nodeAffinity", "nodeName", "runtimeClassName")
_PROBES = _suspect("startupProbe", "livenessProbe", "readinessProbe", "readinessGates")
_LARGER_POD = (Suspect("resources", "raised"), *_ADDED_CONTAINER)
# All that the program in a container can notice.
_PROGRAM = (
    *_IMAGE,
    *_COMMAND,
    *_SETTINGS,
    *_MOUNTS,
    *_PRIVILEGES,
    *_suspect("containers", "initContainers", "lifecycle", "ports", "dnsPolicy", "dnsConfig", "hostAliases"),
    *_suspect("automountServiceAccountToken", "enableServiceLinks"),
    Suspect("resources.limits", "lowered"),
    Suspect(CHECKSUM_FIELD),
)
_ADMISSION = (*_PRIVILEGES, *_suspect("resources", "priorityClassName", "volumes"), *_PLACEMENT, *_ADDED_CONTAINER)

# Patterns of cause codes and blocker codes, each with its suspects, the likeliest first. The first row that fits holds.
SUSPECTS_BY_CODE: tuple[tuple[tuple[str, ...], tuple[Suspect, ...]], ...] = (
    (("insufficient:*",), (Suspect("resources.requests.{resource}", "raised"), *_ADDED_CONTAINER)),
    (("node-affinity", "node-name", "no-such-node", "wrong-node-os"), _PLACEMENT),
    (("taint",), (Suspect("tolerations"), *_PLACEMENT)),
    (("host-port", "host-port-in-use"), _suspect("ports", "hostNetwork")),
    (("topology-spread*",), _suspect("topologySpreadConstraints")),
    (("pod-affinity",), _suspect("affinity.podAffinity")),
    (("*pod-anti-affinity",), _suspect("affinity.podAntiAffinity")),
    (("device-claim",), _suspect("resourceClaims")),
    (("other-scheduler",), _suspect("schedulerName")),
    (("gate",), _suspect("schedulingGates")),
    (("quota-needs-resources", "limit-range", "request-above-limit"), (Suspect("resources"), *_ADDED_CONTAINER)),
    (("quota*",), (*_LARGER_POD, Suspect("priorityClassName"))),
    (("priority-*",), _suspect("priorityClassName", "priority")),
    (("runtime-class-missing", "runtime-handler-missing"), _suspect("runtimeClassName")),
    (("service-account-missing",), _suspect("serviceAccountName")),
    (
        ("pod-security*", "scc-refused", "privileged-disallowed"),
        (*_PRIVILEGES, *_suspect("volumes", "ports"), *_ADDED_CONTAINER),
    ),
    (("admission",), _ADMISSION),
    (("image-pull-*", "image-login-*"), (*_IMAGE, *_suspect("imagePullSecrets", "serviceAccountName"))),
    (
        ("image-*", "registry-*", "wrong-architecture", "unsupported-cpu"),
        (*_IMAGE, Suspect("imagePullPolicy"), *_PLACEMENT),
    ),
    (
        ("*-denied", "admission-refused", "invalid-spec"),
        (*_PROGRAM, *_ADMISSION, *_PROBES, *_suspect("labels", "annotations")),
    ),
    (("config-*", "sub-path-*"), (*_SETTINGS, *_MOUNTS, *_ADDED_CONTAINER)),
    (("volume-*", "mount-*", "host-path-wrong", "claim-listed-twice", "nfs-*", "secret-*"), _MOUNTS),
    (
        ("runs-as-root", "run-as-user-zero", "user-*", "capability-refused", "seccomp-*", "sysctl-*"),
        (*_PRIVILEGES, *_IMAGE),
    ),
    (("command-*", "no-command", "bad-arguments", "completes-in-loop"), (*_COMMAND, *_PROGRAM)),
    (("container-creation-failed", "start-error", "start-failed", "init-container-running"), _PROGRAM),
    (("out-of-memory", "memory-limit-too-low"), (Suspect("resources.limits.memory", "lowered"), *_PROGRAM)),
    (
        ("ephemeral-storage-limit", "empty-dir-limit"),
        (Suspect("resources.limits.ephemeral-storage", "lowered"), *_PROGRAM),
    ),
    (("startup-probe",), (Suspect("startupProbe"), *_PROGRAM)),
    (("liveness-probe",), (*_suspect("livenessProbe", "startupProbe"), *_PROGRAM)),
    (("readiness-probe",), (Suspect("readinessProbe"), *_PROGRAM)),
    (("readiness-gate",), _suspect("readinessGates")),
    (("lifecycle-hook", "post-start-hook*"), (Suspect("lifecycle"), *_PROGRAM)),
    (("missing-setting", "login-refused", "name-not-resolved", "dependency-unreachable"), (*_SETTINGS, *_PROGRAM)),
    (("read-only-file-system",), (*_PRIVILEGES, *_MOUNTS, *_PROGRAM)),
    (("node-*", "webhook-*"), ()),
)
# For a code that has no row.
SUSPECTS_BY_VERDICT: dict[str, tuple[Suspect, ...]] = {"crashing": _PROGRAM + _PROBES, "unready": _PROGRAM + _PROBES}

# `{item}` is the name of the list item. The longest field that fits holds, and any other field goes by its own name.
FIELD_NOUNS = {
    "affinity": "the affinity",
    "affinity.nodeAffinity": "the node affinity",
    "affinity.podAffinity": "the pod affinity",
    "affinity.podAntiAffinity": "the pod anti-affinity",
    "args": "the arguments",
    "command": "the command",
    "containers": "container {item}",
    "env": "variable {item}",
    "env.value": "variable {item}",
    "env.valueFrom": "the source of variable {item}",
    "env.valueFrom.configMapKeyRef.name": "the ConfigMap of variable {item}",
    "env.valueFrom.configMapKeyRef.key": "the ConfigMap key of variable {item}",
    "env.valueFrom.secretKeyRef.name": "the Secret of variable {item}",
    "env.valueFrom.secretKeyRef.key": "the Secret key of variable {item}",
    "envFrom.configMapRef.name": "the ConfigMap in envFrom",
    "envFrom.secretRef.name": "the Secret in envFrom",
    "image": "the image",
    "imagePullSecrets": "pull secret {item}",
    "initContainers": "init container {item}",
    "livenessProbe": "the liveness probe",
    "ports": "port {item}",
    "priorityClassName": "the priority class",
    "readinessProbe": "the readiness probe",
    "runtimeClassName": "the runtime class",
    "serviceAccountName": "the service account",
    "startupProbe": "the startup probe",
    "tolerations": "the toleration of {item}",
    "topologySpreadConstraints": "the spread over {item}",
    "volumeMounts": "the mount at {item}",
    "volumes": "volume {item}",
    "volumes.configMap.name": "the ConfigMap of volume {item}",
    "volumes.persistentVolumeClaim.claimName": "the claim of volume {item}",
    "volumes.secret.secretName": "the Secret of volume {item}",
}
# For the maps whose keys are the user's.
KEY_NOUNS = {
    "annotations": "annotation {key}",
    "labels": "label {key}",
    "nodeSelector": "the node selector {key}",
    "resources.limits": "the {key} limit",
    "resources.requests": "the {key} request",
}
