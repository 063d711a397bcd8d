"""The manual shows real output, and leaves nothing out.

Its shell examples need a cluster, and are run by conformance/commands/test_manual.py.
"""

import re
import shlex
import shutil
import subprocess

import click
import pytest

from tests.support.manual import PAGES, README, TUTORIAL, find_blocks, find_files_to_save, format_page_id, read_prose
from tests.support.paths import DEMO_CLUSTERS, ROOT
from unpend.cli.main import group

# The tutorial's commands depend on each other, so it has a test of its own.
SESSIONS = [block for block in find_blocks("console") if block.page != TUTORIAL]


def check_session(unpend, session):
    """Runs the command on the first line, and compares the rest with its output. A line of `...` skips any text."""
    command, _, shown = session.partition("\n")
    result = unpend(*shlex.split(command.removeprefix("$ unpend")))
    printed = result.out
    if "--apply" in command:
        assert result.code == 0, result.err
        printed += result.err
    if "...\n" not in shown:
        assert printed == shown
    for part in filter(None, re.split(r"(?m)^\.\.\.\n", shown)):
        assert part in printed
        printed = printed.partition(part)[2]


def run_shell_block(text, monkeypatch):
    for program, *arguments in map(shlex.split, text.splitlines()):
        if program == "cd":
            monkeypatch.chdir(*arguments)
        elif program != "pipx":  # unpend is installed already
            subprocess.run([program, *arguments], check=True)


def list_anchors(page):
    """Returns the anchor that GitHub gives to each heading."""
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


@pytest.mark.parametrize("block", SESSIONS, ids=lambda block: format_page_id(block.page))
def test_the_output_shown_is_real(unpend, monkeypatch, block):
    monkeypatch.chdir(ROOT if block.page == README else DEMO_CLUSTERS)
    check_session(unpend, block.text)


def test_the_tutorial_works_from_start_to_end(unpend, tmp_path, monkeypatch):
    (tmp_path / "src").symlink_to(ROOT / "src")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    [(name, manifest)] = find_files_to_save(TUTORIAL).items()
    saved_file = tmp_path / "tutorial" / name
    for block in find_blocks("sh", "yaml", "console", pages=[TUTORIAL]):
        if block.language == "console":
            check_session(unpend, block.text)
        elif block.language == "yaml":
            saved_file.write_text(block.text)
        else:
            run_shell_block(block.text, monkeypatch)
    assert saved_file.read_text().startswith(manifest.replace("pool: Memory", "pool: memory"))


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DEMO_CLUSTERS / "taint-hides-second-blocker.json", "dump.json")
    [example] = find_blocks("python", pages=[ROOT / "docs/reference/commands.md"])
    variables = {}
    exec(example.text, variables)  # noqa: S102
    assert variables["report"]["pods"][0]["verdict"] == "unschedulable"


@pytest.mark.parametrize("page", PAGES, ids=format_page_id)
def test_links_lead_somewhere(page):
    broken_links = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        target = page.parent / name if name else page
        if not target.exists():
            broken_links.append(name)
        elif anchor and anchor not in list_anchors(target):
            broken_links.append(f"{name}#{anchor}")
    assert broken_links == []


def test_every_command_and_flag_is_in_the_reference():
    reference = "".join(page.read_text() for page in PAGES if page.is_relative_to(ROOT / "docs/reference"))
    context = click.Context(group)
    for name in group.list_commands(context):
        assert re.search(rf"unpend \[?{name}", reference)
        for option in group.get_command(context, name).params:
            if isinstance(option, click.Option):
                assert any(re.search(rf"[` ]{flag}\b", reference) for flag in option.opts), option.opts
