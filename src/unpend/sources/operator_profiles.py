"""Reads the profiles of known products: the bundled ones, and the user's."""

import os
from collections.abc import Sequence

import msgspec

from unpend.catalog.operator_profiles import AgentSpec, OperatorProfile
from unpend.errors import InputError
from unpend.model import selectors
from unpend.model.documents import from_document, normalize_document
from unpend.model.objects.pods import PodSpec
from unpend.sources.formats.content import InputContent, make_printable, read_input
from unpend.sources.formats.json_or_yaml import parse_documents

_BUNDLED = os.path.join(os.path.dirname(os.path.dirname(__file__)), "profiles")  # noqa: PTH118, PTH120


def read_operator_profiles(paths: Sequence[str]) -> list[OperatorProfile]:
    """A user's profile takes the place of a bundled one for the same product."""
    bundled = [os.path.join(_BUNDLED, name) for name in sorted(os.listdir(_BUNDLED))]  # noqa: PTH118, PTH208
    return list({one.product: one for path in (*bundled, *paths) for one in _read(read_input(path))}.values())


def parse_config_map_value(text: str) -> object:
    """A ConfigMap's JSON or YAML; None if it is neither."""
    try:
        return next(iter(parse_documents(InputContent("a setting", text.encode(errors="replace")))), None)
    except InputError:
        return None


def _read(content: InputContent) -> list[OperatorProfile]:
    documents = parse_documents(content)
    versions = [one.get("profileVersion") if isinstance(one, dict) else None for one in documents]
    if not versions or None in versions:
        raise InputError(f"{content.name}: is not a profile, which starts with profileVersion: 1")
    if newer := [one for one in versions if isinstance(one, int) and one > 1]:
        raise InputError(f"{content.name}: has profileVersion {newer[0]}, which needs a newer unpend")
    try:
        profiles = [msgspec.convert(normalize_document(one), OperatorProfile) for one in documents]
        for role in (role for profile in profiles for role in profile.agents):
            _check(role)
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(make_printable(f"{content.name}: {error}")) from None
    return profiles


def _check(role: AgentSpec) -> None:
    selectors.parse_selector(role.nodes)
    try:
        spec = from_document(role.spec, PodSpec)
    except msgspec.ValidationError as error:
        raise InputError(f"the spec of agent {role.name}: {error}") from None
    if not spec.containers:
        raise InputError(f"the spec of agent {role.name} has no containers")
    if not all(role.labels):
        raise InputError(f"agent {role.name} has an empty set of labels, which every pod would match")
