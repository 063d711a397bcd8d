"""Reads the profiles that describe known operators: the bundled ones, and the user's."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec

from unpend.catalog.operators.operator_profiles import PROFILE_VERSION, AgentSpec, OperatorProfile, ResourceSpec
from unpend.errors import InputError
from unpend.model import selectors
from unpend.model.documents import from_document, normalize_document
from unpend.model.objects.pods import PodSpec
from unpend.sources.formats.content import InputContent, make_printable, read_input
from unpend.sources.formats.json_or_yaml import parse_documents

_BUNDLED_PROFILES = Path(__file__).parent.parent / "profiles"


def read_operator_profiles(paths: Sequence[str]) -> list[OperatorProfile]:
    """Reads the bundled profiles and those at `paths`. A user's profile replaces a bundled one for the same product."""
    bundled_paths = sorted(str(path) for path in _BUNDLED_PROFILES.glob("*.yaml"))
    profiles_by_product = {}
    for path in (*bundled_paths, *paths):
        for profile in _parse_profiles(read_input(path)):
            profiles_by_product[profile.product] = profile
    return list(profiles_by_product.values())


def list_resource_specs(profiles: Sequence[OperatorProfile]) -> list[ResourceSpec]:
    """The resources of these profiles, and then the bundled ones of any other product."""
    products = {profile.product for profile in profiles if profile.resources}
    bundled = [profile for profile in _read_bundled_resources() if profile.product not in products]
    return [spec for profile in (*profiles, *bundled) for spec in profile.resources]


@cache
def _read_bundled_resources() -> list[OperatorProfile]:
    """Few runs need these, so they are not read with the other profiles."""
    return _parse_profiles(read_input(str(_BUNDLED_PROFILES / "resources" / "operators.yaml")))


def parse_config_map_value(text: str) -> object:
    """Parses a value of a ConfigMap as JSON or YAML, and returns its first document. Returns None if it is neither."""
    try:
        documents = parse_documents(InputContent("a setting", text.encode(errors="replace")))
    except InputError:
        return None
    return documents[0] if documents else None


def _parse_profiles(content: InputContent) -> list[OperatorProfile]:
    documents = parse_documents(content)
    _check_profile_versions(documents, content.name)
    try:
        profiles = [msgspec.convert(normalize_document(document), OperatorProfile) for document in documents]
        for profile in profiles:
            _check_profile(profile)
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(make_printable(f"{content.name}: {error}")) from None
    return profiles


def _check_profile_versions(documents: list[object], file_name: str) -> None:
    versions = [document.get("profileVersion") if isinstance(document, dict) else None for document in documents]
    if not versions or None in versions:
        raise InputError(f"{file_name}: is not a profile, which starts with profileVersion: {PROFILE_VERSION}")
    for version in versions:
        if isinstance(version, int) and version > PROFILE_VERSION:
            raise InputError(f"{file_name}: has profileVersion {version}, which needs a newer unpend")


def _check_profile(profile: OperatorProfile) -> None:
    if not profile.images and (profile.agents or not profile.resources):
        raise InputError(f"product {profile.product} needs `images` with `agents`, or `resources`")
    for agent in profile.agents:
        _check_agent(agent)
    for spec in profile.resources:
        if not (spec.template or spec.fields) or not all((*spec.fields, *spec.fields.values())):
            raise InputError(f"resource {spec.kind} needs a `template`, or `fields` with a path on each side")
        if "[]" in spec.template and not spec.item:
            raise InputError(f"resource {spec.kind} has [] in its template, and no `item` that says which is meant")


def _check_agent(agent: AgentSpec) -> None:
    selectors.parse_selector(agent.nodes)  # raises if it is malformed
    try:
        spec = from_document(agent.spec, PodSpec)
    except msgspec.ValidationError as error:
        raise InputError(f"the spec of agent {agent.name}: {error}") from None
    if not spec.containers:
        raise InputError(f"the spec of agent {agent.name} has no containers")
    if not all(agent.labels):
        raise InputError(f"agent {agent.name} has an empty set of labels, which every pod would match")
