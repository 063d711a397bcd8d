"""A page as one HTML file that fetches nothing."""

import base64
import hashlib
from collections.abc import Callable
from importlib.resources import files
from itertools import repeat

import jinja2
from markupsafe import Markup

import unpend
from unpend.report.pages.elements import CaseList, Page, SharedCauseSection
from unpend.report.pages.node_map import count_nodes_by_kind
from unpend.report.render import node_picture
from unpend.report.terminal import escape_unprintable, split_escaped_lines, split_trailing_command
from unpend.text.english import format_count

# Further folded cases have their cause, advice and fixes, and no picture.
_FOLDED_WITH_PICTURES = 200
_LIMITS = {
    # Only these name every node, so that the page grows with nodes plus pods and not with their product.
    "OPEN_CASES": 10,
    "NAMED_TILES": 48,
    "OPEN_GROUPS": 4,
    "LISTED_CASES": 5,
    "PICTURES_PER_LIST": 40,
    "FOLDED_GROUPS": 2,
    "TABLE_ROWS": 500,
}


def render_html(page: Page) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        _LIMITS,
        SHAPES=node_picture.SHAPES,
        picture=node_picture.lay_out_node_picture,
        sizes_by_kind=count_nodes_by_kind,
        count=format_count,
        parted=split_trailing_command,
        plain_lines=split_escaped_lines,
    )
    environment.tests.update(
        shared=lambda one: isinstance(one, SharedCauseSection), cases=lambda one: isinstance(one, CaseList)
    )
    style, script = _source("page.css"), _source("copy.js")
    return (
        environment.get_template("page.html")
        .render(
            page=page,
            version=unpend.__version__,
            policy=_policy(style, script),
            style=Markup(style),  # noqa: S704
            script=Markup(script),  # noqa: S704
            may_name=_allowance(_LIMITS["OPEN_CASES"]),
            may_detail=_allowance(_FOLDED_WITH_PICTURES),
        )
        .encode()
    )


def _allowance(times: int) -> Callable[[], bool]:
    grants = repeat(True, times)  # noqa: FBT003
    return lambda: next(grants, False)


def _source(name: str) -> str:
    return (files("unpend.report") / "templates" / name).read_text("utf-8")


def _as_text(value: object) -> object:
    """Escaping leaves control characters and direction marks, which could disguise a command."""
    return escape_unprintable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _policy(style: str, script: str) -> str:
    style_hash, script_hash = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)
    )
    allowed = f"style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'"
    return f"default-src 'none'; {allowed}; base-uri 'none'; form-action 'none'"
