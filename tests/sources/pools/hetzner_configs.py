"""Builds the text of kube-hetzner configurations, for the tests of their reader and of their editor."""

from tests.support.paths import DEMO_CLUSTERS

DEMO_KUBE_TF = DEMO_CLUSTERS / "kube.tf"
_DEFAULT_FIELDS = {"server_type": '"cx23"', "location": '"fsn1"', "labels": "[]", "taints": "[]", "count": 1}


def format_pool(name, **fields):
    """Writes an entry of a list of pools. Each field is Terraform text, and None leaves it out."""
    assignments = [f"{field} = {value}" for field, value in (_DEFAULT_FIELDS | fields).items() if value is not None]
    return f'{{ name = "{name}", {", ".join(assignments)} }}'


def format_module(*arguments, version="2.18.4", source="kube-hetzner/kube-hetzner/hcloud", control_plane=None):
    """Writes a call of the module. Unless `control_plane` is given, it has a pool cp of three machines."""
    lines = [
        f'source = "{source}"',
        f'version = "{version}"' if version else "",
        *arguments,
        f"control_plane_nodepools = [{control_plane or format_pool('cp', count=3)}]",
    ]
    return 'module "k" {\n  ' + "\n  ".join(lines) + "\n}\n"
