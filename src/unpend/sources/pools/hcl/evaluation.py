"""Evaluates Terraform expressions, with the help of tfparse.

tfparse makes up values for what it cannot know, and follows module sources and file(). So it never sees the user's
folder. It gets a scratch module with only the expressions asked for, in which all that we cannot know is truly unknown.
"""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unpend.errors import InputError
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.syntax import HclExpression, HclPath, find_free_variables, read_reference_path
from unpend.sources.pools.hcl.unknown_causes import explain_unknown_reference, explain_unknown_value, find_impure_calls
from unpend.sources.pools.hcl.values import UnknownValue, get_nested_value, to_hcl_literal

_UNKNOWN_CODE = "local.unknown[0]"


def evaluate_expressions(
    configuration: TerraformConfiguration, expressions: Mapping[str, HclExpression]
) -> dict[str, Any]:
    """Returns the values under the same names, with an `UnknownValue` for each part that cannot be evaluated."""
    try:
        return _evaluate_level_by_level(configuration, expressions)
    except RecursionError:
        raise InputError(f"{make_printable(configuration.path)}: its values are nested too deeply") from None


def _evaluate_level_by_level(
    configuration: TerraformConfiguration, expressions: Mapping[str, HclExpression]
) -> dict[str, Any]:
    """Asks for each value and for its keys. Where only the keys are known, the next round asks for each member."""
    module = _ScratchModule(configuration)
    root_codes = {}
    for index, (name, expression) in enumerate(expressions.items()):
        root_codes[name] = module.define_local(f"root_{index}", expression)

    values: dict[str, Any] = {}
    pending: list[HclPath] = [(name,) for name in expressions]
    while pending:
        queries = []
        for path in pending:
            code = root_codes[str(path[0])] + "".join(f"[{to_hcl_literal(step)}]" for step in path[1:])
            queries += [code, f"[for k, v in {code} : k]"]
        answers = module.evaluate_to_json(queries)

        next_round: list[HclPath] = []
        for path, value_json, keys_json in zip(pending, answers[::2], answers[1::2], strict=True):
            if value_json is not None:
                value = json.loads(value_json)
            elif keys := json.loads(keys_json or "[]"):
                is_list = keys[0] == 0
                value = [None] * len(keys) if is_list else dict.fromkeys(keys)
                next_round += [(*path, key) for key in keys]
            else:
                value = UnknownValue(explain_unknown_value(configuration, expressions[str(path[0])], path[1:]))
            get_nested_value(values, path[:-1])[path[-1]] = value
        pending = next_round
    return values


class _ScratchModule:
    """The module that tfparse evaluates: a local for each expression, and for each variable and local that it needs.

    tfparse turns a local that is unknown into null, but leaves the inside of a list alone. So each local is written as
    a list of one item, and is referred to as `local.NAME[0]`.
    """

    def __init__(self, configuration: TerraformConfiguration) -> None:
        self._configuration = configuration
        self._code_by_local = {"unknown": "no_such_function()"}
        self._variable_blocks: list[str] = []

    def define_local(self, name: str, expression: HclExpression) -> str:
        """Adds an expression and all that it refers to. Returns the code that refers to its value."""
        # The local is unknown while it is being translated, so that a cycle ends.
        self._code_by_local[name] = _UNKNOWN_CODE
        self._code_by_local[name] = self._translate(expression)
        return f"local.{name}[0]"

    def evaluate_to_json(self, queries: list[str]) -> list[str | None]:
        """Returns the value of each piece of code as JSON, or None if it is not wholly known.

        JSON is needed because tfparse drops a value that holds a null.
        """
        probes = {f"probe_{index}": f"jsonencode({code})" for index, code in enumerate(queries)}
        assignments = "".join(f"{name} = [\n{code}\n]\n" for name, code in (self._code_by_local | probes).items())
        local_values = self._run_tfparse("".join(self._variable_blocks) + f"locals {{\n{assignments}}}\n")
        answers = map(local_values.get, probes)
        return [answer[0] if isinstance(answer, list) else None for answer in answers]

    def _run_tfparse(self, text: str) -> dict[str, Any]:
        """Returns the values of the locals in the text."""
        import tfparse  # type: ignore[import-untyped]

        with tempfile.TemporaryDirectory(prefix="unpend-") as folder:
            Path(folder, "main.tf").write_bytes(text.encode())
            try:
                blocks = tfparse.load_from_path(folder, stop_on_hcl_error=True, allow_downloads=False)
            except tfparse.ParseError as error:
                path = make_printable(self._configuration.path)
                cause = make_printable(str(error).rpartition(": ")[2].partition(";")[0])
                raise InputError(f"{path}: is not valid Terraform: {cause}") from None
        return dict(blocks["locals"][0])

    def _translate(self, expression: HclExpression) -> str:
        """Returns the expression's text, changed to refer only to this module's locals."""
        text = expression.file.text
        offset = expression.node.start_byte
        pieces = []
        for start, end, code in sorted(self._list_replacements(expression)):
            # A call may lie inside another that has been replaced already.
            if start >= offset:
                pieces += [text[offset:start].decode(errors="replace"), code]
                offset = end
        pieces.append(text[offset : expression.node.end_byte].decode(errors="replace"))
        return "".join(pieces)

    def _list_replacements(self, expression: HclExpression) -> list[tuple[int, int, str]]:
        """Lists the start, the end and the new code of each reference and each impure call."""
        replacements = [(call.start_byte, call.end_byte, _UNKNOWN_CODE) for call in find_impure_calls(expression)]
        for name in find_free_variables(expression.node):
            if any(start <= name.start_byte < end for start, end, _ in replacements):
                continue
            reference = read_reference_path(name)[:2]
            attribute = name.next_named_sibling
            if attribute and not explain_unknown_reference(self._configuration, reference):
                replacements.append((name.start_byte, attribute.end_byte, self._define_reference(reference)))
            else:
                replacements.append((name.start_byte, name.end_byte, _UNKNOWN_CODE))
        return replacements

    def _define_reference(self, reference: HclPath) -> str:
        """Adds a variable or local of the user's, unless it is there. Returns the code that refers to its value."""
        name = f"{reference[0]}_{reference[1]}"
        if name not in self._code_by_local and (definition := self._configuration.find_definition(reference)):
            self.define_local(name, definition)
            declared_type = self._configuration.find_declaration(reference).get("type")
            if declared_type and definition.text != "null":
                # The value goes through a variable, whose type fills in optional attributes.
                body = f"type = {declared_type.text}\ndefault = {self._code_by_local[name]}"
                self._variable_blocks.append(f'variable "{name}" {{\n{body}\n}}\n')
                self._code_by_local[name] = f"var.{name}"
        return f"local.{name}[0]"
