"""The few names that generated objects share, so that they often meet."""

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
EBS_ZONE = "topology.ebs.csi.aws.com/zone"
GCE_ZONE = "topology.gke.io/zone"

ZONES = ("eu-west-a", "eu-west-b", "eu-west-c")
REGIONS = ("eu-west", "eu-north")
MISSING_NODE = "node-gone"

NAMESPACE_LABELS = {
    "shop": {"team": "sales", "tier": "gold"},
    "data": {"team": "sales"},
    "infra": {"team": "ops"},
}
APPS = ("web", "db", "cache")

GPU = "example.com/gpu"
FPGA = "vendor.example/fpga"
HUGEPAGES = "hugepages-2Mi"

BLOCK_DRIVER = "block.csi.example.com"
METERED_DRIVER = "metered.csi.example.com"
EBS_DRIVER = "ebs.csi.aws.com"
GCE_DRIVER = "pd.csi.storage.gke.io"


def requirement(key: str, operator: str, *values: str) -> dict:
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def nodes_with(key: str, *values: str) -> dict:
    return {"nodeSelectorTerms": [{"matchExpressions": [requirement(key, "In", *values)]}]}


def nodes_named(name: str) -> dict:
    return {"nodeSelectorTerms": [{"matchFields": [requirement("metadata.name", "In", name)]}]}
