"""The one table of the blocker codes that the scheduler's filters give, with the words for each in every report."""

from typing import Literal, NamedTuple


class Phrase(NamedTuple):
    """Words that follow "1 node" or "3 nodes"."""

    singular_verb: str
    plural_verb: str
    rest: str

    def format_for(self, count: int | None) -> str:
        verb = self.singular_verb if count == 1 else self.plural_verb
        return f"{verb} {self.rest}"


class FilterCode(NamedTuple):
    """What is known of a code without a pod or a node to look at. No column has a default, so that none is skipped."""

    # The filter's name in `scheduling/filter_registry.py`. If several give the code, it is the first of them.
    plugin: str
    # Names the obstacle in a list of them: "a taint". With None, it is called "another rule".
    short_name: str | None
    # What is said of the nodes when there is only the scheduler's message to go by.
    phrase: Phrase
    # What `decode` says most often lies behind it, or None if there is nothing to add to the phrase.
    usual_cause: str | None
    # The colour and legend of such a node on the HTML page. See `report/pages/node_map.py`.
    map_kind: Literal["room", "neighbours", "health", "taint", "volume", "unselected", "other"]


_TOO_MANY_REPLICAS = "There are more replicas than nodes or zones, if only during a rollout."

# In the order in which the scheduler checks a node. The reports infer from it which checks a node has passed.
FILTER_CODES = {
    "cordoned": FilterCode(
        plugin="NodeUnschedulable",
        short_name=None,
        phrase=Phrase("is", "are", "cordoned"),
        usual_cause="A drain or an upgrade is under way, or was left unfinished.",
        map_kind="health",
    ),
    "node-name": FilterCode(
        plugin="NodeName",
        short_name=None,
        phrase=Phrase("is", "are", "not the node that the pod names"),
        usual_cause=None,
        map_kind="unselected",
    ),
    "taint": FilterCode(
        plugin="TaintToleration",
        short_name="a taint",
        phrase=Phrase("has", "have", "a taint that the pod does not tolerate"),
        usual_cause=None,
        map_kind="taint",
    ),
    "node-affinity": FilterCode(
        plugin="NodeAffinity",
        short_name="its selector or node affinity",
        phrase=Phrase("fails", "fail", "the pod's node selector or affinity"),
        usual_cause=None,
        map_kind="unselected",
    ),
    "host-port": FilterCode(
        plugin="NodePorts",
        short_name="a host port",
        phrase=Phrase("has", "have", "the pod's host port taken"),
        usual_cause="Another pod, often an older replica, has the same hostPort, or the same port with hostNetwork.",
        map_kind="room",
    ),
    # The whole code names a resource, as in "insufficient:cpu". Each report puts that into its words.
    "insufficient": FilterCode(
        plugin="NodeResourcesFit",
        short_name=None,
        phrase=Phrase("lacks", "lack", "a resource"),
        usual_cause="A smaller request would fit, or a node with more room.",
        map_kind="room",
    ),
    "volume-conflict": FilterCode(
        plugin="VolumeRestrictions",
        short_name="its volumes",
        phrase=Phrase("is", "are", "ruled out because another pod holds the volume"),
        usual_cause="An older replica still holds the volume.",
        map_kind="volume",
    ),
    "volume-limit": FilterCode(
        plugin="NodeVolumeLimits",
        short_name="its volumes",
        phrase=Phrase("is", "are", "at the limit of attached volumes"),
        usual_cause=None,
        map_kind="volume",
    ),
    "volume-claim-missing": FilterCode(
        plugin="VolumeBinding",
        short_name="its volumes",
        phrase=Phrase("is", "are", "ruled out because a claim or its volume is missing"),
        usual_cause="The claim was never created in the pod's namespace, or was deleted.",
        map_kind="volume",
    ),
    "volume-unbound-immediate": FilterCode(
        plugin="VolumeBinding",
        short_name="its volumes",
        phrase=Phrase("is", "are", "ruled out because a claim has no volume"),
        usual_cause="There is no default StorageClass, the claim names a wrong one, or its provisioner is not "
        "running. If the pod is only seconds old, the volume may still be on its way.",
        map_kind="volume",
    ),
    "volume-node-affinity": FilterCode(
        plugin="VolumeBinding",
        short_name="its volumes",
        phrase=Phrase("is", "are", "out of reach of the pod's volume"),
        usual_cause="The volume is tied to one zone or node, where no node can take the pod.",
        map_kind="volume",
    ),
    "volume-no-pv": FilterCode(
        plugin="VolumeBinding",
        short_name="its volumes",
        phrase=Phrase("has", "have", "no volume for the pod's claim"),
        usual_cause="The StorageClass makes no volumes there, and no free PersistentVolume matches the claim.",
        map_kind="volume",
    ),
    "volume-capacity": FilterCode(
        plugin="VolumeBinding",
        short_name="its volumes",
        phrase=Phrase("has", "have", "too little storage for the pod's claim"),
        usual_cause=None,
        map_kind="volume",
    ),
    "volume-zone": FilterCode(
        plugin="VolumeZone",
        short_name="its volumes",
        phrase=Phrase("is", "are", "outside the zone of the pod's volume"),
        usual_cause="The volume is tied to one zone, where no node can take the pod.",
        map_kind="volume",
    ),
    "topology-spread-missing-label": FilterCode(
        plugin="PodTopologySpread",
        short_name="a missing topology label",
        phrase=Phrase("lacks", "lack", "the label that the pod's topology spread needs"),
        usual_cause=None,
        map_kind="neighbours",
    ),
    "topology-spread": FilterCode(
        plugin="PodTopologySpread",
        short_name="its topology spread",
        phrase=Phrase("breaks", "break", "the pod's topology spread"),
        usual_cause="The emptiest zone or node cannot take the pod, and still counts for the spread.",
        map_kind="neighbours",
    ),
    "pod-affinity": FilterCode(
        plugin="InterPodAffinity",
        short_name="its pod affinity",
        phrase=Phrase("is", "are", "not near a pod that the pod's affinity requires"),
        usual_cause="The pod that it must run beside is not running, or has other labels.",
        map_kind="neighbours",
    ),
    "pod-anti-affinity": FilterCode(
        plugin="InterPodAffinity",
        short_name="its anti-affinity",
        phrase=Phrase("is", "are", "near a pod that the pod's anti-affinity avoids"),
        usual_cause=_TOO_MANY_REPLICAS,
        map_kind="neighbours",
    ),
    "existing-pod-anti-affinity": FilterCode(
        plugin="InterPodAffinity",
        short_name="another pod's anti-affinity",
        phrase=Phrase("is", "are", "near a pod whose anti-affinity keeps this one away"),
        usual_cause=_TOO_MANY_REPLICAS,
        map_kind="neighbours",
    ),
    "device-claim": FilterCode(
        plugin="DynamicResources",
        short_name="its device claim",
        phrase=Phrase("has", "have", "no device for the pod's claim"),
        usual_cause=None,
        map_kind="room",
    ),
}


def find_filter_code(code: str) -> FilterCode | None:
    """Returns the row of a code, which may name a resource, or None if no filter gives that code."""
    return FILTER_CODES.get(code.partition(":")[0])
