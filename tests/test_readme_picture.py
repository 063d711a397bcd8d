"""The README's picture shows what unpend really prints."""

from xml.etree import ElementTree as ET

from scripts.readme_picture import PICTURE, ROOT, draw


def test_the_picture_is_current():
    assert PICTURE.read_text() == draw(), "run: make picture"


def test_the_readme_shows_the_picture_which_holds_the_commands_output(unpend, monkeypatch):
    assert f"]({PICTURE.relative_to(ROOT).as_posix()})" in (ROOT / "README.md").read_text()
    prompt, *lines = ["".join(line.itertext()) for line in ET.parse(PICTURE).iterfind(".//{*}text")]  # noqa: S314
    monkeypatch.chdir(ROOT / "src" / "unpend" / "demo_clusters")
    assert "".join(lines) == unpend(*prompt.split()[2:]).out.replace("\n", "")
