"""The names by which a pod that Kueue has admitted refers to its Workload."""

KUEUE_GROUP = "kueue.x-k8s.io"
# The newest first.
KUEUE_VERSIONS = ("v1beta2", "v1beta1")
KUEUE_WORKLOAD_ANNOTATION = f"{KUEUE_GROUP}/workload"
KUEUE_POD_SET_LABEL = f"{KUEUE_GROUP}/podset"
