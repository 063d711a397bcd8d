"""Evaluates Terraform expressions.

tfparse makes up values for what it cannot know, and follows module sources and file(). So it never sees the user's
folder: it gets a scratch file with only the expressions asked for, in which all that we cannot know is truly unknown.
"""

import json
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unpend.errors import InputError
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.syntax import (
    HclExpression,
    HclPath,
    find_free_variables,
    get_node_text,
    read_reference_path,
    walk_nodes,
)

# tfparse turns a local that is unknown into null, but leaves the inside of a list alone. So each is a list of one.
_UNKNOWN = "local.unknown[0]"
_OUTSIDE_FUNCTIONS = ("file", "templatefile", "abspath", "pathexpand", "timestamp", "plantimestamp", "uuid", "bcrypt")


@dataclass(frozen=True)
class UnknownValue:
    cause: str = field(compare=False)


def evaluate_expressions(
    configuration: TerraformConfiguration, expressions: Mapping[str, HclExpression]
) -> dict[str, Any]:
    """Their values as JSON's types, with `Unknown` for each part that cannot be evaluated."""
    try:
        return _evaluated(configuration, expressions)
    except RecursionError:
        raise InputError(f"{make_printable(configuration.path)}: its values are nested too deeply") from None


def _evaluated(configuration: TerraformConfiguration, expressions: Mapping[str, HclExpression]) -> dict[str, Any]:
    program = _Program(configuration)
    roots = {name: program.define(f"root_{at}", one) for at, (name, one) in enumerate(expressions.items())}
    values: dict[str, Any] = {}
    # A value that is not known as a whole is taken apart, one level each round.
    waiting: list[tuple[Any, HclPath]] = [(values, (name,)) for name in expressions]
    while waiting:
        codes = [
            roots[str(name)] + "".join(f"[{to_hcl_literal(step)}]" for step in rest) for _, (name, *rest) in waiting
        ]
        answers = program.run([probe for code in codes for probe in (code, f"[for k, v in {code} : k]")])
        asked, waiting = waiting, []
        for (holder, steps), whole, keys in zip(asked, answers[::2], answers[1::2], strict=True):
            if whole is not None:
                holder[steps[-1]] = json.loads(whole)
            elif keys and (members := json.loads(keys)):
                holder[steps[-1]] = [None] * len(members) if members[0] == 0 else dict.fromkeys(members)
                waiting += [(holder[steps[-1]], (*steps, member)) for member in members]
            else:
                holder[steps[-1]] = UnknownValue(_cause(configuration, expressions[str(steps[0])], steps[1:]))
    return values


def get_nested_value(value: Any, steps: HclPath) -> Any:  # noqa: ANN401
    """None if there is none. Each part of an unknown value is unknown."""
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        elif not isinstance(value, UnknownValue):
            return None
    return value


def find_unknown_values(value: object) -> Iterator[UnknownValue]:
    if isinstance(value, UnknownValue):
        yield value
    elif isinstance(value, (dict, list)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from find_unknown_values(member)


def to_hcl_literal(value: object) -> str:
    """A string, number or bool as Terraform text."""
    return json.dumps(value, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")


class _Program:
    def __init__(self, configuration: TerraformConfiguration) -> None:
        self._configuration = configuration
        self._locals = {"unknown": "no_such_function()"}
        self._variables: list[str] = []

    def define(self, name: str, expression: HclExpression) -> str:
        # While it is being translated, so that a cycle ends.
        self._locals[name] = _UNKNOWN
        self._locals[name] = self._translated(expression)
        return f"local.{name}[0]"

    def run(self, codes: list[str]) -> list[str | None]:
        """Each value in JSON, since tfparse drops a value that holds a null; None if it is not wholly known."""
        import tfparse  # type: ignore[import-untyped]

        probes = {f"probe_{at}": f"jsonencode({code})" for at, code in enumerate(codes)}
        lines = "".join(f"{name} = [\n{code}\n]\n" for name, code in (self._locals | probes).items())
        with tempfile.TemporaryDirectory(prefix="unpend-") as folder:
            Path(folder, "main.tf").write_bytes(f"{''.join(self._variables)}locals {{\n{lines}}}\n".encode())
            try:
                found = tfparse.load_from_path(folder, stop_on_hcl_error=True, allow_downloads=False)["locals"][0]
            except tfparse.ParseError as error:
                cause = make_printable(str(error).rpartition(": ")[2].partition(";")[0])
                raise InputError(
                    f"{make_printable(self._configuration.path)}: is not valid Terraform: {cause}"
                ) from None
        return [answer[0] if isinstance(answer := found.get(name), list) else None for name in probes]

    def _translated(self, expression: HclExpression) -> str:
        splices = [(one.start_byte, one.end_byte, _UNKNOWN) for one in _outside_calls(expression)]
        for name in find_free_variables(expression.node):
            if any(start <= name.start_byte < end for start, end, _ in splices):
                continue
            reference, attribute = read_reference_path(name)[:2], name.next_named_sibling
            if attribute and not _obstacle(self._configuration, reference):
                splices.append((name.start_byte, attribute.end_byte, self._referred(reference)))
            else:
                splices.append((name.start_byte, name.end_byte, _UNKNOWN))
        text, at, pieces = expression.file.text, expression.node.start_byte, []
        for start, end, code in sorted(splices):
            if start >= at:
                pieces += [text[at:start].decode(errors="replace"), code]
                at = end
        return "".join([*pieces, text[at : expression.node.end_byte].decode(errors="replace")])

    def _referred(self, reference: HclPath) -> str:
        name = f"{reference[0]}_{reference[1]}"
        if name not in self._locals and (definition := self._configuration.find_definition(reference)):
            self.define(name, definition)
            declared = self._configuration.find_declaration(str(reference[1])) if reference[0] == "var" else {}
            if "type" in declared and definition.text != "null":
                # The type fills in optional attributes.
                body = f"type = {declared['type'].text}\ndefault = {self._locals[name]}"
                self._variables.append(f'variable "{name}" {{\n{body}\n}}\n')
                self._locals[name] = f"var.{name}"
        return f"local.{name}[0]"


def _outside_calls(expression: HclExpression) -> list[Any]:
    calls = (one for one in walk_nodes(expression.node) if one.type == "function_call")
    return [
        one for one in calls if get_node_text(one.children[0]).removeprefix("core::").startswith(_OUTSIDE_FUNCTIONS)
    ]


def _obstacle(configuration: TerraformConfiguration, reference: HclPath) -> str:
    name = make_printable(".".join(map(str, reference)))
    if reference[0] not in {"var", "local"}:
        return f"{name} is known only to Terraform"
    if not configuration.find_definition(reference):
        return f"{name} has no value"
    secrecy = configuration.find_declaration(str(reference[1])).get("sensitive") if reference[0] == "var" else None
    return f"{name} is sensitive" if secrecy and secrecy.text != "false" else ""


def _cause(configuration: TerraformConfiguration, root: HclExpression, steps: HclPath) -> str:
    trail = list(configuration.trace_value(root, steps))
    place = next((one for one in trail if one.reference and _obstacle(configuration, one.reference[:2])), trail[-1])
    causes: list[str] = []
    for one in (place, *configuration.find_dependencies(place).values()):
        causes += [f"{get_node_text(call.children[0])}() is not run" for call in _outside_calls(one)]
        references = (read_reference_path(name) for name in find_free_variables(one.node))
        causes += [_obstacle(configuration, steps[: 3 if steps[0] == "data" else 2]) for steps in references]
    line = place.file.content.line_number_at(place.node.start_byte)
    named = [cause for cause in dict.fromkeys(causes) if cause]
    return ", ".join(named[:3]) or f"line {line} of {place.file.content.name} cannot be evaluated"
