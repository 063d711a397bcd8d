"""Turns any command's result into any format.

Start-up time counts, so a call imports only the code of its own command and its own format.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol

import msgspec

if TYPE_CHECKING:
    from unpend.report.contract import OutputDocument
    from unpend.report.pages.elements import Page

OutputFormat = Literal["text", "json", "yaml", "markdown", "html"]

# How many nodes a list has without --all-nodes. The terminal has lower limits of its own.
_MAX_NODES = 20
# For each class of result, the name of its module in `documents` and in `pages`.
_MODULE_NAMES = {
    "WhyResult": "why",
    "CoverageResult": "coverage",
    "PoolsResult": "pools",
    "CheckResult": "check",
    "WhatIfResult": "whatif",
    "DecodeResult": "decode",
}


class CommandResult(Protocol):
    """One of the classes in `results`."""

    @property
    def warnings(self) -> Sequence[str]: ...


def format_result(result: CommandResult, output_format: OutputFormat, *, width: int, all_nodes: bool) -> str | bytes:
    """Returns the whole output. Text comes with colour codes, which `click.echo` drops where they do not belong."""
    max_nodes = None if all_nodes else _MAX_NODES
    match output_format:
        case "text":
            from unpend.report.render.text import render_text

            return render_text(_build_page(result), width, shows_all=all_nodes)
        case "markdown":
            from unpend.report.render.markdown import render_markdown

            return render_markdown(_build_page(result), max_nodes)
        case "html":
            from unpend.report.render.html import render_html

            return render_html(_build_page(result), max_nodes)
        case "json":
            from unpend.report.encoding import encode_json

            return encode_json(_build_document(result, max_nodes))
        case "yaml":
            from unpend.report.encoding import encode_yaml

            return encode_yaml(_build_document(result, max_nodes))


def to_plain_values(result: CommandResult) -> dict[str, Any]:
    """The JSON report with every node, as dictionaries and lists."""
    return dict(msgspec.to_builtins(_build_document(result, None)))


def _build_page(result: CommandResult) -> "Page":
    module = import_module(f"unpend.report.pages.{_MODULE_NAMES[type(result).__name__]}")
    page: Page = module.build_page(result)
    return page


def _build_document(result: CommandResult, max_nodes: int | None) -> "OutputDocument":
    module = import_module(f"unpend.report.documents.{_MODULE_NAMES[type(result).__name__]}")
    document: OutputDocument = module.build_document(result, max_nodes)
    return document
