"""What shows that an admission plugin has a say in a namespace's pods."""

ENFORCE_LABEL = "pod-security.kubernetes.io/enforce"
# In the API server's message, the level and the version follow.
POD_SECURITY_REFUSAL = 'violates PodSecurity "'

# Every namespace on OpenShift has it. Its security context constraints fill in the fields that a level demands.
OPENSHIFT_UID_RANGE_ANNOTATION = "openshift.io/sa.scc.uid-range"
OPENSHIFT_NODE_LABEL = "node.openshift.io/os_id"

# Of PodNodeSelector, and of OpenShift's counterpart.
NODE_SELECTOR_ANNOTATIONS = ("scheduler.alpha.kubernetes.io/node-selector", "openshift.io/node-selector")
# Of PodTolerationRestriction.
DEFAULT_TOLERATIONS_ANNOTATION = "scheduler.alpha.kubernetes.io/defaultTolerations"
ALLOWED_TOLERATIONS_ANNOTATION = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
PLACEMENT_ANNOTATIONS = frozenset(
    (*NODE_SELECTOR_ANNOTATIONS, DEFAULT_TOLERATIONS_ANNOTATION, ALLOWED_TOLERATIONS_ANNOTATION)
)

# GKE, EKS and AKS turn ExtendedResourceToleration on. Each sign is a part of the version of the server or of a kubelet,
# or the key of a node's label.
EXTENDED_RESOURCE_TOLERATION_SIGNS = ("-gke.", "-eks-", "kubernetes.azure.com/cluster")
