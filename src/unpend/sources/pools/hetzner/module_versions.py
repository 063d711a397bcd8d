"""Which releases of the kube-hetzner module a configuration may be using."""

import json
import operator
import re
from collections.abc import Callable

from unpend.errors import InputError
from unpend.sources.formats.content import make_printable, read_input
from unpend.sources.pools.hcl.evaluation import evaluate_expressions
from unpend.sources.pools.hetzner.module_call import ModuleCall
from unpend.sources.pools.hetzner.release_facts import (
    MODULE_ARGUMENTS,
    MODULE_RELEASES,
    NEVER,
    POOL_FIELDS_SINCE,
    ModuleVersion,
)

_CONDITION = re.compile(r"\s*(~>|[<>!]?=|[<>]|)\s*v?(\d{1,6}(?:\.\d{1,6}){0,2})(?:[-+][\w.+-]+)?\s*", re.ASCII)
_REF = re.compile(r"[?&]ref=(v?\d+\.\d+\.\d+)(?:&|$)")
_COMPARISONS: dict[str, Callable[[ModuleVersion, ModuleVersion], bool]] = {
    "": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "~>": operator.ge,
}


def find_possible_versions(call: ModuleCall, given: str | None) -> list[ModuleVersion]:
    """Oldest first."""
    if given is not None:
        versions = _satisfying(given)
        if not versions:
            raise InputError(f"--module-version {make_printable(given)}: is not a version such as 2.18.4")
    else:
        versions = _installed(call) or _declared(call) or MODULE_RELEASES
    return [one for one in versions if _accepts(one, call)] or versions


def format_module_version(version: ModuleVersion) -> str:
    return "v" + ".".join(map(str, version))


def _installed(call: ModuleCall) -> list[ModuleVersion]:
    path = call.configuration.folder / ".terraform" / "modules" / "modules.json"
    if len(call.block.header) != 2 or not path.is_file():
        return []
    content = read_input(str(path))
    try:
        record = {one["Key"]: one for one in json.loads(content.data[:])["Modules"]}.get(call.block.header[1], {})
        return _satisfying(_constraint(record.get("Source", ""), record.get("Version", "")))
    except json.JSONDecodeError as error:
        raise content.error_at(error.pos, "is not valid JSON; run terraform init, or give --module-version") from None
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{content.name}: is not Terraform's list of modules; give --module-version") from None


def _declared(call: ModuleCall) -> list[ModuleVersion]:
    written = {name: one for name, one in call.block.attributes.items() if name in {"source", "version"}}
    values = evaluate_expressions(call.configuration, written)
    source, version = (one if isinstance(one := values.get(name), str) else "" for name in ("source", "version"))
    constraint = _constraint(source or "kube-hetzner", version)
    versions = _satisfying(constraint)
    if version and constraint and not versions:
        raise written["version"].make_error("no release of kube-hetzner satisfies this version")
    return versions


def _constraint(source: str, version: str) -> str:
    """The version of a module that wraps kube-hetzner says nothing."""
    if "kube-hetzner" not in source.lower():
        return ""
    return version or (ref[1] if (ref := _REF.search(source)) else "")


def _satisfying(constraint: str) -> list[ModuleVersion]:
    """The known releases that do or else, for a newer or older one, what the constraint names."""
    conditions: list[tuple[str, ModuleVersion]] = []
    for text in constraint.split(","):
        if not (condition := _CONDITION.fullmatch(text)):
            return []
        numbers = [int(one) for one in condition[2].split(".")]
        major, minor, patch, *_ = *numbers, 0, 0
        conditions.append((condition[1], (major, minor, patch)))
        if condition[1] == "~>":
            conditions.append(("<", (major, minor + 1, 0) if len(numbers) == 3 else (major + 1, 0, 0)))

    def satisfies(version: ModuleVersion) -> bool:
        return all(_COMPARISONS[sign](version, bound) for sign, bound in conditions)

    near = sorted((major, minor, patch + step) for _, (major, minor, patch) in conditions for step in (0, 1))
    return list(filter(satisfies, MODULE_RELEASES)) or list(filter(satisfies, near))[:1]


def _accepts(version: ModuleVersion, call: ModuleCall) -> bool:
    spans = [MODULE_ARGUMENTS[name] for name in call.values if name in MODULE_ARGUMENTS]
    for (name, field), since in POOL_FIELDS_SINCE.items():
        pools = call.value_at(name)
        if isinstance(pools, list) and any(isinstance(one, dict) and one.get(field) for one in pools):
            spans.append((since, NEVER))
    return all(first <= version < gone for first, gone in spans)
