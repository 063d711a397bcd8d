"""The manual shows real output, and leaves nothing out. Its shell examples run in conformance/test_manual.py."""

import re
import shlex
import shutil

import click
import pytest

from tests.manual import PAGES, ROOT, blocks
from unpend.cli.main import group

DEMOS = ROOT / "src/unpend/demo_clusters"


@pytest.mark.parametrize(("page", "block"), blocks("console"), ids=lambda one: getattr(one, "name", ""))
def test_the_output_shown_is_real(unpend, monkeypatch, page, block):
    monkeypatch.chdir(DEMOS if page.name == "examples.md" else ROOT)
    command, _, shown = block.partition("\n")
    printed = unpend(*shlex.split(command.removeprefix("$ unpend"))).out
    if "...\n" not in shown:
        assert printed == shown
    for part in re.split(r"(?m)^\.\.\.\n", shown):
        assert part in printed
        printed = printed.partition(part)[2] if part else printed


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DEMOS / "taint-hides-second-blocker.json", "dump.json")
    [(_, code)] = blocks("python")
    exec(code, names := {})  # noqa: S102
    assert names["report"]["pods"][0]["verdict"] == "unschedulable"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings]


def test_every_command_and_flag_is_in_it():
    manual, context = "".join(page.read_text() for page in PAGES), click.Context(group)
    for name in group.list_commands(context):
        assert re.search(rf"unpend \[?{name}", manual)
        for option in group.get_command(context, name).params:
            if isinstance(option, click.Option):
                assert any(re.search(rf"[` ]{flag}\b", manual) for flag in option.opts), option.opts
