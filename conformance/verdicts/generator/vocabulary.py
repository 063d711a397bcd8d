"""The few names that generated objects share, so that they often match, and selectors over them."""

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


def make_requirement(key: str, operator: str, *values: str) -> dict:
    fields = {"key": key, "operator": operator}
    if values:
        fields["values"] = list(values)
    return fields


def select_by_label(key: str, *values: str) -> dict:
    return {"nodeSelectorTerms": [{"matchExpressions": [make_requirement(key, "In", *values)]}]}


def select_by_name(name: str) -> dict:
    return {"nodeSelectorTerms": [{"matchFields": [make_requirement("metadata.name", "In", name)]}]}
