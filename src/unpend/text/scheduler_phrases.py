"""kube-scheduler's own words, shared by the code that writes its messages and the code that reads them.

A name that ends in `_TO_1_33` has the wording up to and including that version.
"""

NO_NODES = "no nodes available to schedule pods"

# Rules about the node itself.
CORDONED = "node(s) were unschedulable"
NODE_NAME = "node(s) didn't match the requested node name"
UNTOLERATED_TAINT = "node(s) had untolerated taint"
NODE_AFFINITY = "node(s) didn't match Pod's node affinity/selector"
ENFORCED_AFFINITY = "node(s) didn't match scheduler-enforced node affinity"
PREFILTERED_BY_NODE_AFFINITY = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
CONFLICTING_TERMS = "pod affinity terms conflict"
MISSING_FEATURES = "node(s) didn't match Pod's required features"
NO_FREE_PORTS = "node(s) didn't have free ports for the requested pod ports"
TOO_MANY_PODS = "Too many pods"
INSUFFICIENT = "Insufficient "

# Volumes.
DISK_CONFLICT = "node(s) had no available disk"
READ_WRITE_ONCE_POD_TO_1_33 = (
    "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"
)
READ_WRITE_ONCE_POD = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)
VOLUME_LIMIT = "node(s) exceed max volume count"
VOLUME_AFFINITY_TO_1_32 = "node(s) had volume node affinity conflict"
VOLUME_AFFINITY = "node(s) didn't match PersistentVolume's node affinity"
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
NO_CAPACITY = "node(s) did not have enough free storage"
VOLUME_MISSING = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
VOLUME_ZONE = "node(s) had no available volume zone"
UNBOUND_IMMEDIATE_CLAIMS = "pod has unbound immediate PersistentVolumeClaims"
EPHEMERAL_CLAIM = "waiting for ephemeral volume controller to create the persistentvolumeclaim"

# Rules about other pods.
TOPOLOGY_SPREAD = "node(s) didn't match pod topology spread constraints"
TOPOLOGY_SPREAD_MISSING_LABEL = f"{TOPOLOGY_SPREAD} (missing required label)"
POD_AFFINITY = "node(s) didn't match pod affinity rules"
POD_ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
EXISTING_ANTI_AFFINITY = "node(s) didn't satisfy existing pods anti-affinity rules"

# Device claims.
CANNOT_ALLOCATE = "cannot allocate all claims"
DEVICE_ELSEWHERE = "resourceclaim not available on the node"
NO_CLAIMS_TO_DEALLOCATE = "no new claims to deallocate"
NO_DEVICE_STATE = "not found"
STILL_NOT_SCHEDULABLE = "still not schedulable"
CLAIM_DEALLOCATED = "deallocation of ResourceClaim completed"

# Preemption.
PREEMPTION_PREFIX = "preemption: "
PREEMPTION_NOT_HELPFUL = "Preemption is not helpful for scheduling"
NO_VICTIMS = "No preemption victims found for incoming pod"
