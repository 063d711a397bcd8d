"""Reads the pod's spec in any workload, and what it requests."""

import re

_UNITS = {"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


def find_pod_spec(manifest: dict) -> dict | None:
    spec = manifest.get("spec", {})
    if manifest["kind"] == "Pod":
        return spec
    if "jobTemplate" in spec:
        spec = spec["jobTemplate"]["spec"]
    return spec.get("template", {}).get("spec")


def read_requests(spec: dict) -> dict[tuple[str, str], float]:
    """Returns the amounts by container and resource."""
    amounts = {}
    for container in spec["containers"] + spec.get("initContainers", []):
        resources = container.get("resources", {})
        quantities = resources.get("limits", {}) | resources.get("requests", {})  # a limit stands in for a request
        for resource, quantity in quantities.items():
            amounts[container["name"], resource] = parse_quantity(quantity)
    return amounts


def sum_requests(workload: dict, resource: str) -> float:
    """Adds up the containers that run for as long as the pod does."""
    spec = find_pod_spec(workload)
    sidecars = [container for container in spec.get("initContainers", []) if "restartPolicy" in container]
    requests = read_requests(spec)
    return sum(requests.get((container["name"], resource), 0) for container in spec["containers"] + sidecars)


def parse_quantity(quantity: str) -> float:
    number, unit = re.fullmatch(r"([\d.]+)(\D*)", str(quantity)).groups()
    return float(number) * _UNITS[unit]
