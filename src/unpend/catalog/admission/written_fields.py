"""What the API server, controllers and webhooks write into an object, and so what a recreated copy must not carry.

Each writer writes it again for the new object. Istio's sidecar has no row on purpose: its injector replaces a sidecar
that it finds, and takes from it the original probes and scrape settings, which the pod has nowhere else.
"""

from collections.abc import Mapping
from typing import NamedTuple

from unpend.catalog.kueue import KUEUE_GROUP, KUEUE_POD_SET_LABEL, KUEUE_WORKLOAD_ANNOTATION
from unpend.model.objects.storage import BIND_COMPLETED_ANNOTATION, PROVISIONER_ANNOTATION, SELECTED_NODE_ANNOTATION
from unpend.model.patches import FieldPath


class WrittenFields(NamedTuple):
    """What one writer adds. "The pod" is the object itself, or the template of a Job. Patterns are as in a shell."""

    # The kinds that it writes to. None stands for all.
    kinds: tuple[str, ...] | None
    fields: tuple[FieldPath, ...] = ()
    pod_fields: tuple[FieldPath, ...] = ()
    # A list in the pod's spec, and patterns for the fields of the items that were added to it.
    pod_items: tuple[tuple[str, Mapping[str, str]], ...] = ()
    # Where every container mounts one of the added volumes.
    mount_path: str = ""
    # Whether it skips a container that has a mount of its own at that path.
    yields_to_own_mount: bool = False
    # Patterns for the `KEY=VALUE` of a label or annotation, of the object or its pod. If there are any, one must match.
    signs: tuple[str, ...] = ()
    # Patterns for the same, with which it adds more than the row knows of. It is then all kept.
    unless: tuple[str, ...] = ()


def _labels(*keys: str) -> tuple[FieldPath, ...]:
    return tuple(("metadata", "labels", key) for key in keys)


def _annotations(*keys: str) -> tuple[FieldPath, ...]:
    return tuple(("metadata", "annotations", key) for key in keys)


def _named(list_name: str, *patterns: str) -> tuple[tuple[str, Mapping[str, str]], ...]:
    return tuple((list_name, {"name": pattern}) for pattern in patterns)


def _pod_annotations(*keys: str) -> WrittenFields:
    return WrittenFields(("Pod",), _annotations(*keys), signs=tuple(f"{key}=*" for key in keys))


JOB_UID_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid")
_JOB_LABELS = _labels(*JOB_UID_LABELS, "batch.kubernetes.io/job-name", "job-name")
# Not for a Job with `manualSelector`, whose author wrote these.
GENERATED_JOB_SELECTOR = WrittenFields(("Job",), (("spec", "selector"), *_JOB_LABELS), _JOB_LABELS)

_KUEUE_SIGNS = (f"{KUEUE_GROUP}/queue-name=*", f"{KUEUE_WORKLOAD_ANNOTATION}=*", f"{KUEUE_POD_SET_LABEL}=*")

_METADATA_FIELDS = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "finalizers",
)
_DEFAULT_TOLERATION = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": "300"}
_LINKERD_CONTAINERS = ("linkerd-proxy", "linkerd-init", "linkerd-network-validator", "linkerd-debug")
_VAULT = "vault.hashicorp.com"

WRITTEN_FIELDS = (
    WrittenFields(None, (("status",), *(("metadata", key) for key in _METADATA_FIELDS))),
    # The volume binder, the scheduler and the provisioner
    WrittenFields(
        ("PersistentVolumeClaim",),
        _annotations(
            SELECTED_NODE_ANNOTATION,
            PROVISIONER_ANNOTATION,
            BIND_COMPLETED_ANNOTATION,
            "volume.beta.kubernetes.io/storage-provisioner",
            "pv.kubernetes.io/bound-by-controller",
            "pv.kubernetes.io/migrated-to",
        ),
    ),
    # The admission plugins Priority, RuntimeClass and DefaultTolerationSeconds, and `kubectl debug`
    WrittenFields(
        ("Pod",),
        tuple(("spec", key) for key in ("priority", "preemptionPolicy", "overhead", "ephemeralContainers")),
        pod_items=(
            ("tolerations", {"key": "node.kubernetes.io/not-ready", **_DEFAULT_TOLERATION}),
            ("tolerations", {"key": "node.kubernetes.io/unreachable", **_DEFAULT_TOLERATION}),
        ),
    ),
    # The admission plugin ServiceAccount
    WrittenFields(
        ("Pod",),
        pod_items=_named("volumes", "kube-api-access-?????"),
        mount_path="/var/run/secrets/kubernetes.io/serviceaccount",
        yields_to_own_mount=True,
    ),
    _pod_annotations("kubernetes.io/limit-ranger"),
    _pod_annotations("openshift.io/scc"),
    # Network plugins: Calico, Multus and OVN
    _pod_annotations(*(f"cni.projectcalico.org/{key}" for key in ("containerID", "podIP", "podIPs"))),
    _pod_annotations("k8s.v1.cni.cncf.io/network-status", "k8s.v1.cni.cncf.io/networks-status"),
    _pod_annotations("k8s.ovn.org/pod-networks"),
    # Kueue. A copy that names the old Workload never starts. Its webhook suspends a new Job, and gates a new pod.
    # It adds a flavor's node labels and tolerations too, but only the Workload tells which.
    WrittenFields(
        ("Job", "Pod"),
        pod_fields=(
            *_annotations(KUEUE_WORKLOAD_ANNOTATION),
            *_labels(KUEUE_POD_SET_LABEL, f"{KUEUE_GROUP}/local-queue-name", f"{KUEUE_GROUP}/cluster-queue-name"),
        ),
        pod_items=_named("schedulingGates", f"{KUEUE_GROUP}/*"),
        signs=_KUEUE_SIGNS,
    ),
    WrittenFields(("Job",), (("spec", "suspend"),), signs=_KUEUE_SIGNS),
    WrittenFields(
        ("Pod",), (*_labels(f"{KUEUE_GROUP}/managed"), *_annotations(f"{KUEUE_GROUP}/role-hash")), signs=_KUEUE_SIGNS
    ),
    WrittenFields(("Job", "Pod"), pod_fields=_labels(f"{KUEUE_GROUP}/tas"), signs=(f"{KUEUE_GROUP}/tas=*",)),
    # Kueue's admission check for new nodes
    *(
        WrittenFields(
            ("Job", "Pod"),
            pod_fields=_annotations(f"{group}/consume-provisioning-request", f"{group}/provisioning-class-name"),
            # Kueue names the request after the Workload. A request of the author's own stays.
            signs=(f"{group}/consume-provisioning-request=job-*", f"{group}/consume-provisioning-request=pod-*"),
        )
        for group in ("autoscaling.x-k8s.io", "cluster-autoscaler.kubernetes.io")
    ),
    # Linkerd's webhook. `linkerd inject --manual` signs as linkerd/cli, and no webhook would add that again.
    WrittenFields(
        ("Pod",),
        (
            *_annotations(*(f"linkerd.io/{key}" for key in ("created-by", "proxy-version", "trust-root-sha256"))),
            *_labels("linkerd.io/control-plane-ns", "linkerd.io/workload-ns"),
        ),
        pod_items=(
            *_named("containers", *_LINKERD_CONTAINERS),
            *_named("initContainers", *_LINKERD_CONTAINERS),
            *_named("volumes", "linkerd-identity-*", "linkerd-proxy-init-xtables-lock", "linkerd-podinfo"),
        ),
        signs=("linkerd.io/created-by=linkerd/proxy-injector*",),
    ),
    # Vault's agent injector
    WrittenFields(
        ("Pod",),
        _annotations(f"{_VAULT}/agent-inject-status"),
        pod_items=(
            *_named("containers", "vault-agent"),
            *_named("initContainers", "vault-agent-init", "vault-agent"),
            *_named("volumes", "home-init", "home-sidecar", "vault-secrets", "vault-config", "vault-tls-secrets"),
        ),
        mount_path="/vault/secrets",
        signs=(f"{_VAULT}/agent-inject-status=injected",),
        unless=tuple(
            f"{_VAULT}/{key}*"
            for key in ("secret-volume-path", "agent-extra-secret", "agent-cache", "agent-inject-containers")
        ),
    ),
)
