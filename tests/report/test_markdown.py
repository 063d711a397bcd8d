"""What the Markdown report holds, once it is parsed as GitHub would."""

import pytest
from markdown_it import MarkdownIt

from tests.support.builders import node, pod, workload
from tests.support.pages import (
    COMMANDS,
    ESCAPED_END,
    MESSAGE,
    TAG,
    TRIVY,
    make_cluster_of_small_nodes,
    make_cluster_without_network,
    make_hostile_arguments,
)
from tests.support.paths import DEMO_CLUSTERS
from unpend.report.pages.elements import Page, Paragraph
from unpend.report.render import markdown

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def list_inline_tokens(source):
    return [child for token in _PARSER.parse(source) for child in token.children or ()]


def extract_prose(source):
    return "".join(token.content for token in list_inline_tokens(source) if token.type == "text")


@pytest.fixture
def report(unpend):
    """Runs a command, and returns its Markdown."""
    return lambda *arguments: unpend(*arguments, "-o", "markdown").out


@pytest.mark.parametrize("command", COMMANDS)
def test_hostile_text_stays_text(report, dump, tmp_path, command):
    source = report(*make_hostile_arguments(command, dump, tmp_path))
    assert TAG in extract_prose(source)
    assert (r"\u202e" if command == "decode" else ESCAPED_END) in extract_prose(source)
    assert source.replace("\n", "").isprintable()
    tokens = list_inline_tokens(source)
    assert {token.content for token in tokens if token.type == "html_inline"} <= {"<!-- -->"}
    assert not {token.type for token in [*tokens, *_PARSER.parse(source)]} & {"link_open", "image", "html_block"}
    assert "<h1>" not in _PARSER.render(source)


@pytest.mark.parametrize("text", ["- a", "+ a", "1. a", "2) a", "---", "> a", "# a", "1.31 is old", "a\\", "@a"])
def test_text_begins_no_block_of_its_own(text):
    source = markdown.render_markdown(Page("why", "", Paragraph(text), [], origin=["here"], warnings=[text]), None)
    rendered = _PARSER.render(source)
    assert extract_prose(source) == f"unpend why{text}Warnings{text}here."
    assert (rendered.count("<li>"), rendered.count("<strong>")) == (1, 1)


def test_commands_come_out_of_their_fences_unchanged(report, unpend):
    [fix] = unpend("--from", TRIVY, "-o", "json").report["pods"][0]["fixes"]
    fences = [token.content for token in _PARSER.parse(report("--from", TRIVY)) if token.info == "sh"]
    assert fences[:-1] == [" &&\n".join(fix["delivery"]["commands"]) + "\n"]


def test_decode_gives_its_explanation(report, unpend):
    [explanation] = unpend("decode", MESSAGE, "-o", "json").report["explanations"]
    source = report("decode", MESSAGE)
    sentences = [
        explanation["summary"],
        *explanation["proven"],
        *explanation["likely"],
        *(row["meaning"] for row in explanation["nodes"]),
    ]
    assert [sentence for sentence in sentences if sentence not in extract_prose(source)] == []
    assert f"```sh\n{explanation['command']}\n```" in source


def test_a_shared_cause_is_told_once(report, dump):
    source = report("--from", dump(*make_cluster_without_network()))
    assert "**4 workloads are held up by one cause." in source
    assert source.count("cni plugin not initialized") == 1


def test_a_drain_that_would_be_stopped_is_said_first(report, dump):
    path = dump(node("a"), node("b"), pod(on="a"), *workload("Deployment", "web", 1, ["a"]))
    assert "would finish only with --force" in report("whatif", "--drain", "a", "--from", path).split("\n\n")[1]


def test_coverage_has_its_grid(report):
    source = report("coverage", "--from", DEMO_CLUSTERS / "eraser-collector.json")
    assert "| eraser-system/eraser-collector | **0/5** | ok |" in source


def test_a_large_report_fits_a_comment_and_says_what_it_leaves_out(report, dump):
    source = report("--from", dump(*make_cluster_of_small_nodes(100, 300)))
    assert len(source) < 65536
    assert "And 285 more" in source
