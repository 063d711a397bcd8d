import pytest
from markdown_it import MarkdownIt

from tests.support.builders import node, pod, workload
from tests.support.pages import COMMANDS, DEMOS, MESSAGE, SHOWN, TAG, TRIVY, crowded, hostile_arguments, network_down
from unpend.report.pages.elements import Page
from unpend.report.render import markdown

_FORGE = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def inline_tokens(source):
    return [child for token in _FORGE.parse(source) for child in token.children or ()]


def prose(source):
    return "".join(token.content for token in inline_tokens(source) if token.type == "text")


@pytest.fixture
def shown(unpend):
    return lambda *arguments: unpend(*arguments, "-o", "markdown").out


@pytest.mark.parametrize("command", COMMANDS)
def test_hostile_text_stays_text(shown, dump, tmp_path, command):
    source = shown(*hostile_arguments(command, dump, tmp_path))
    assert TAG in prose(source)
    assert (r"\u202e" if command == "decode" else SHOWN) in prose(source)
    assert source.replace("\n", "").isprintable()
    tokens = inline_tokens(source)
    assert {token.content for token in tokens if token.type == "html_inline"} <= {"<!-- -->"}
    assert not {token.type for token in [*tokens, *_FORGE.parse(source)]} & {"link_open", "image", "html_block"}
    assert "<h1>" not in _FORGE.render(source)


@pytest.mark.parametrize("text", ["- a", "+ a", "1. a", "2) a", "---", "> a", "# a", "1.31 is old", "a\\", "@a"])
def test_text_begins_no_block_of_its_own(text):
    source = markdown.render_markdown(Page("why", text, "", ["here"], [text], []))
    rendered = _FORGE.render(source)
    assert prose(source) == f"unpend why{text}Warnings{text}here."
    assert (rendered.count("<li>"), rendered.count("<strong>")) == (1, 1)


def test_commands_come_out_of_their_fences_unchanged(shown, unpend):
    [fix] = unpend("--from", TRIVY, "-o", "json").report["pods"][0]["fixes"]
    fences = [token.content for token in _FORGE.parse(shown("--from", TRIVY)) if token.info == "sh"]
    assert fences[:-1] == [command + "\n" for command in fix["delivery"]["commands"]]


def test_decode_gives_its_explanation(shown, unpend):
    [told] = unpend("decode", MESSAGE, "-o", "json").report["explanations"]
    source = shown("decode", MESSAGE)
    sentences = [told["summary"], *told["proven"], *told["likely"], *(row["meaning"] for row in told["nodes"])]
    assert [one for one in sentences if one not in prose(source)] == []
    assert f"```sh\n{told['command']}\n```" in source


def test_a_shared_cause_is_told_once(shown, dump):
    source = shown("--from", dump(*network_down()))
    assert "**4 workloads are held up by one cause." in source
    assert source.count("cni plugin not initialized") == 1


def test_a_drain_that_would_be_stopped_is_said_first(shown, dump):
    path = dump(node("a"), node("b"), pod(on="a"), *workload("Deployment", "web", 1, ["a"]))
    assert "would stop the drain" in shown("whatif", "--drain", "a", "--from", path).split("\n\n")[1]


def test_coverage_has_its_grid(shown):
    source = shown("coverage", "--from", DEMOS / "eraser-collector.json")
    assert "| eraser-system/eraser-collector | **0/5** | ok |" in source


def test_a_large_report_fits_a_comment_and_says_what_it_leaves_out(shown, dump):
    source = shown("--from", dump(*crowded(100, 300)))
    assert len(source) < 65536
    assert "And 285 more" in source
