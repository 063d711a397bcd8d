"""Finds the parts of an expression that only Terraform can evaluate, and says why for the user."""

from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from tree_sitter import Node

# These read files, the clock or a source of randomness. Each is a prefix, so "file" covers fileexists() too.
_IMPURE_FUNCTIONS = ("file", "templatefile", "abspath", "pathexpand", "timestamp", "plantimestamp", "uuid", "bcrypt")
_MAX_CAUSES_SHOWN = 3


def find_impure_calls(expression: HclExpression) -> "list[Node]":
    """Finds the calls whose results depend on more than their arguments. They are never run."""
    calls = (node for node in walk_nodes(expression.node) if node.type == "function_call")
    return [call for call in calls if _get_function_name(call).removeprefix("core::").startswith(_IMPURE_FUNCTIONS)]


def explain_unknown_reference(configuration: TerraformConfiguration, reference: HclPath) -> str | None:
    """Says why a reference cannot be followed, or returns None if it can."""
    name = make_printable(".".join(map(str, reference)))
    if reference[0] not in {"var", "local"}:
        return f"{name} is known only to Terraform"
    if not configuration.find_definition(reference):
        return f"{name} has no value"
    sensitive = configuration.find_declaration(reference).get("sensitive")
    if sensitive and sensitive.text != "false":
        return f"{name} is sensitive"
    return None


def explain_unknown_value(configuration: TerraformConfiguration, root: HclExpression, path: HclPath) -> str:
    """Says why the part of an expression's value at `path` could not be evaluated."""
    failing = _find_failing_expression(configuration, root, path)
    causes = []
    for expression in (failing, *configuration.find_dependencies(failing).values()):
        causes += [f"{_get_function_name(call)}() is not run" for call in find_impure_calls(expression)]
        for name in find_free_variables(expression.node):
            reference = read_reference_path(name)
            # A data source is named by three words: data.TYPE.NAME.
            word_count = 3 if reference[0] == "data" else 2
            if cause := explain_unknown_reference(configuration, reference[:word_count]):
                causes.append(cause)
    if causes:
        distinct_causes = list(dict.fromkeys(causes))
        return ", ".join(distinct_causes[:_MAX_CAUSES_SHOWN])
    content = failing.file.content
    return f"line {content.line_number_at(failing.node.start_byte)} of {content.name} cannot be evaluated"


def _find_failing_expression(
    configuration: TerraformConfiguration, root: HclExpression, path: HclPath
) -> HclExpression:
    """Follows a value to the first reference that cannot be followed, or else to where it is written."""
    trail = list(configuration.trace_value(root, path))
    for expression in trail:
        if expression.reference and explain_unknown_reference(configuration, expression.reference[:2]):
            return expression
    return trail[-1]


def _get_function_name(call: "Node") -> str:
    return get_node_text(call.children[0])
