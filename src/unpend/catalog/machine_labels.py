"""The labels of a node that follow from its machine type, and so change with it."""

import re

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.pool_definitions import CloudPlatform, MachineType

ARCH_LABEL = "kubernetes.io/arch"

# Each value is a template for the facts in `_fill_in`.
_LABELS_OF_EVERY_NODE = {INSTANCE_TYPE_LABEL: "{name}", ARCH_LABEL: "{arch}"}
_LABELS_BY_PLATFORM: dict[CloudPlatform, dict[str, str]] = {"gke": {"cloud.google.com/machine-family": "{family}"}}
# Only some versions and add-ons set these.
_LABELS_OF_SOME_NODES = {
    "beta.kubernetes.io/instance-type": "{name}",
    "beta.kubernetes.io/arch": "{arch}",
    "cloud.google.com/gke-cpu-scaling-level": "{cores}",
    "kubernetes.azure.com/sku-cpu": "{cores}",
    "kubernetes.azure.com/sku-memory": "{mebibytes}",
    "nvidia.com/gpu.count": "{gpus}",
}
# Further labels that describe the hardware. One whose new value is not known is dropped, so that no fix counts on it.
_HARDWARE_KEY = (
    r"(karpenter\.k8s\.aws|eks\.amazonaws\.com)/instance-|(karpenter|kubernetes)\.azure\.com/sku-|"
    r"cloud\.google\.com/gke-memory-gb-scaling-level|feature\.node\.kubernetes\.io/cpu-model\.|"
    r"nvidia\.com/gpu\.(product|family|memory|machine)"
)
# A custom type of Compute Engine's first generation has no family in its name.
_FAMILY_ALIASES = {"custom": "n1"}


def with_labels_of_type(labels: dict[str, str], machine: MachineType) -> dict[str, str]:
    """The labels that a node would have on a machine of this type."""
    certain = _fill_in(_LABELS_OF_EVERY_NODE | _LABELS_BY_PLATFORM.get(machine.platform, {}), machine)
    if labels.get(INSTANCE_TYPE_LABEL, machine.name).lower() == machine.name.lower():
        return labels | certain
    from unpend.catalog.machine_catalog import derive_karpenter_labels

    possible = _fill_in(_LABELS_OF_SOME_NODES, machine) | derive_karpenter_labels(machine)
    kept = {key: value for key, value in labels.items() if not re.match(_HARDWARE_KEY, key)}
    return kept | {key: value for key, value in possible.items() if key in labels} | certain


def _fill_in(templates: dict[str, str], machine: MachineType) -> dict[str, str]:
    family = machine.name.partition("-")[0]
    facts = {
        "name": machine.name,
        "arch": machine.arch,
        "family": _FAMILY_ALIASES.get(family, family),
        "cores": machine.cpu // 1000,
        "mebibytes": machine.memory >> 20,
        "gpus": machine.devices.get("nvidia.com/gpu", 0),
    }
    return {key: template.format_map(facts) for key, template in templates.items()}
