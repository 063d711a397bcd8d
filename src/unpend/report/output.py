"""Turns any command's result into any format."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from unpend.report import encoding
from unpend.report.legacy.adapt import adapt

OutputFormat = Literal["text", "json", "yaml", "markdown", "html"]
# How many names a list of nodes has, without --all-nodes.
_MAX_NODES = 20


class CommandResult(Protocol):
    """One of the classes in `results`."""

    @property
    def warnings(self) -> Sequence[str]: ...


def format_result(result: CommandResult, output_format: OutputFormat, *, width: int, all_nodes: bool) -> str | bytes:
    """Text comes with colour codes, which `click.echo` drops where they do not belong."""
    old = adapt(result, None if all_nodes else _MAX_NODES)
    if output_format == "text":
        return str(old.render_text(width)) + "\n"
    if output_format == "json":
        return encoding.document_to_json(old.to_document())
    if output_format == "yaml":
        return encoding.document_to_yaml(old.to_document())
    from unpend.report.pages.builders import build_page

    if output_format == "markdown":
        from unpend.report.render.markdown import render_markdown

        return render_markdown(build_page(old))
    from unpend.report.render.html import render_html

    return render_html(build_page(old))


def to_plain_values(result: CommandResult) -> dict[str, Any]:
    """The JSON report with every node, as dictionaries and lists."""
    return dict(adapt(result, None).to_document().to_dict())
