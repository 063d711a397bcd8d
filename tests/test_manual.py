"""The manual shows real output, and leaves nothing out. Its shell examples run in conformance/test_manual.py."""

import re
import shlex
import shutil
import subprocess

import click
import pytest

from tests.manual import DEMOS, PAGES, README, ROOT, TUTORIAL, blocks, page_name, prose, saved_files
from unpend.cli.main import group

# The tutorial's commands depend on each other, so it has a test of its own.
SESSIONS = [block for block in blocks("console") if block.page != TUTORIAL]


def check_session(unpend, session):
    """Runs the command on the first line, and compares the rest with its output. A line of `...` skips any text."""
    command, _, shown = session.partition("\n")
    ran = unpend(*shlex.split(command.removeprefix("$ unpend")))
    printed = ran.out
    if "--apply" in command:
        assert ran.code == 0, ran.err
        printed += ran.err
    if "...\n" not in shown:
        assert printed == shown
    for part in filter(None, re.split(r"(?m)^\.\.\.\n", shown)):
        assert part in printed
        printed = printed.partition(part)[2]


def anchors(page):
    """The anchor that GitHub gives to each heading."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


@pytest.mark.parametrize("block", SESSIONS, ids=lambda block: page_name(block.page))
def test_the_output_shown_is_real(unpend, monkeypatch, block):
    monkeypatch.chdir(ROOT if block.page == README else DEMOS)
    check_session(unpend, block.text)


def test_the_tutorial_works_from_start_to_end(unpend, tmp_path, monkeypatch):
    (tmp_path / "src").symlink_to(ROOT / "src")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    [(name, manifest)] = saved_files(TUTORIAL).items()
    saved = tmp_path / "tutorial" / name
    for block in blocks("sh", "yaml", "console", pages=[TUTORIAL]):
        if block.language == "console":
            check_session(unpend, block.text)
        elif block.language == "yaml":
            saved.write_text(block.text)
        else:
            for program, *arguments in map(shlex.split, block.text.splitlines()):
                if program == "cd":
                    monkeypatch.chdir(*arguments)
                elif program != "pipx":  # unpend is installed already
                    subprocess.run([program, *arguments], check=True)
    assert saved.read_text().startswith(manifest.replace("pool: Memory", "pool: memory"))


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DEMOS / "taint-hides-second-blocker.json", "dump.json")
    [example] = blocks("python", pages=[ROOT / "docs/reference/commands.md"])
    exec(example.text, names := {})  # noqa: S102
    assert names["report"]["pods"][0]["verdict"] == "unschedulable"


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        if not target.exists():
            broken.append(name)
        elif anchor and anchor not in anchors(target):
            broken.append(f"{name}#{anchor}")
    assert broken == []


def test_every_command_and_flag_is_in_the_reference():
    reference = "".join(page.read_text() for page in PAGES if page.is_relative_to(ROOT / "docs/reference"))
    context = click.Context(group)
    for name in group.list_commands(context):
        assert re.search(rf"unpend \[?{name}", reference)
        for option in group.get_command(context, name).params:
            if isinstance(option, click.Option):
                assert any(re.search(rf"[` ]{flag}\b", reference) for flag in option.opts), option.opts
