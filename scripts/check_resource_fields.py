"""Checks the paths of the bundled custom resources against CRDs: `python -m scripts.check_resource_fields FILE...`."""

from collections.abc import Iterator
from typing import Any

import click

from unpend.catalog.operators.field_patterns import ListItem, parse_field_pattern
from unpend.catalog.operators.operator_profiles import ResourceSpec
from unpend.model.patches import value_at
from unpend.sources.manifests.files import read_manifests
from unpend.sources.operator_profiles import list_resource_specs, read_operator_profiles

Schema = dict[str, Any]


def list_paths(spec: ResourceSpec) -> Iterator[str]:
    """Every path of the resource that an entry names or implies."""
    yield from filter(None, (*spec.fields.values(), spec.replicas, spec.workload_ref, spec.only_if))
    if spec.template:
        yield f"{spec.template}.spec.containers"
    if spec.item:
        yield f"{spec.template.partition('[]')[0]}[].{spec.item.key}"
    if spec.anti_affinity_switch:
        yield spec.anti_affinity_switch.path


def has_path(schema: Schema, path: str) -> bool:
    """A schema that takes any fields, and declares none, has every path below it."""
    for step in parse_field_pattern(path):
        if schema.get("x-kubernetes-preserve-unknown-fields") and not schema.get("properties"):
            return True
        if isinstance(step, ListItem):
            member = schema.get("items")
        else:
            member = value_at(schema, ("properties", step)) or schema.get("additionalProperties")
        if not isinstance(member, dict):
            return False
        schema = member
    return True


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--profile", "profiles", multiple=True, help="Check this profile's resources too.")
def main(files: tuple[str, ...], profiles: tuple[str, ...]) -> None:
    """Prints a line for each kind, and exits with 1 if a CRD lacks a path."""
    schemas = {
        (f"{crd.get_field('spec', 'group')}/{version['name']}", crd.get_field("spec", "names", "kind")): version[
            "schema"
        ]
        for crd in read_manifests(files)
        if crd.kind == "CustomResourceDefinition"
        for version in crd.get_field("spec", "versions")
    }
    paths_by_kind: dict[tuple[str, str], set[str]] = {}
    for spec in list_resource_specs(read_operator_profiles(profiles)):
        paths_by_kind.setdefault((spec.api_version, spec.kind), set()).update(list_paths(spec))
    is_wrong = False
    for key, paths in paths_by_kind.items():
        if key not in schemas:
            click.echo(f"{' '.join(key)}: no CRD was given")
            continue
        missing = sorted(path for path in paths if not has_path(schemas[key]["openAPIV3Schema"], path))
        click.echo(f"{' '.join(key)}: " + (f"lacks {', '.join(missing)}" if missing else f"has all {len(paths)} paths"))
        is_wrong = is_wrong or bool(missing)
    raise SystemExit(is_wrong)


if __name__ == "__main__":
    main()
