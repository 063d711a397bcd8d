"""The scheduler's reasons that generated clusters are meant to reach."""

import re

# Patterns over the scheduler's whole message, so a reason in its preemption part counts too.
REASONS = {
    "cordoned": r"were unschedulable",
    "taint, named": r"untolerated taint \{",
    "taint, unnamed": r"untolerated taint\(s\)",
    "node affinity": r"Pod's node affinity/selector",
    "node affinity of the profile": r"scheduler-enforced node affinity",
    "pinned to other nodes": r"didn't satisfy plugin\(s\) \[NodeAffinity\]",
    "pins conflict": r"pod affinity terms conflict",
    "host port": r"didn't have free ports",
    "pod count": r"Too many pods",
    "cpu": r"Insufficient cpu",
    "memory": r"Insufficient memory",
    "ephemeral storage": r"Insufficient ephemeral-storage",
    "hugepages": r"Insufficient hugepages-",
    "extended resource": r"Insufficient \S+/",
    "inline disk in use": r"no available disk",
    "ReadWriteOncePod claim in use": r"ReadWriteOncePod",
    "volume limit": r"exceed max volume count",
    "volume node affinity": r"volume node affinity conflict|PersistentVolume's node affinity",
    "no volume to bind": r"didn't find available persistent volumes",
    "storage capacity": r"did not have enough free storage",
    "volume zone": r"no available volume zone",
    "claim missing": r'persistentvolumeclaim "\S+" not found',
    "claim lost": r"bound to non-existent persistentvolume",
    "claim being deleted": r"is being deleted",
    "claim unbound": r"unbound immediate PersistentVolumeClaims",
    "volume missing": r'persistentvolume "\S+" not found',
    "ephemeral claim missing": r"waiting for ephemeral volume controller",
    "ephemeral claim not owned": r"pod is not owner",
    "ephemeral claim's volume missing": r"bound to non-existent pv\(s\)",
    "topology spread": r"topology spread constraints[,.]",
    "topology spread, label missing": r"missing required label",
    "pod affinity": r"match pod affinity rules",
    "pod anti-affinity": r"match pod anti-affinity rules",
    "anti-affinity of existing pods": r"existing pods anti-affinity rules",
    "device elsewhere": r"resourceclaim not available on the node",
    "no devices": r"cannot allocate all claims",
    "device class missing": r"device class \S+ does not exist",
    "preemption: not helpful": r"Preemption is not helpful",
    "preemption: no victims": r"No preemption victims found",
    "preemption: not enough": r"preemption: 0/.* (Insufficient|node\(s\))",
    "preemption: policy Never": r"preemptionPolicy=Never",
    "preemption: victim terminating": r"terminating pod on the nominated node",
}


def find_reasons(message: str) -> list[str]:
    return [reason for reason, pattern in REASONS.items() if re.search(pattern, message)]
