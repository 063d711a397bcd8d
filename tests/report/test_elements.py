"""Every element of a page reaches every format, and a format works out only what it shows."""

import subprocess
import sys
from typing import get_args

import pytest

from tests.support.builders import node, pod, taint
from tests.support.pages import TRIVY, make_cluster_of_small_nodes
from unpend.report.pages import elements, node_map
from unpend.report.render.html import render_html
from unpend.report.render.markdown import render_markdown
from unpend.report.render.text import render_text

WORD = "needle"
RENDERERS = {
    "text": lambda page: render_text(page, 80, shows_all=False),
    "markdown": lambda page: render_markdown(page, 20),
    "html": lambda page: render_html(page, 20).decode(),
}


class SingleNodeMap(elements.NodeMap):
    def __init__(self):
        self.kind_labels = {"taint": "Taint"}
        self.group_sizes = [1]

    def describe_groups(self, _max_groups):
        return [elements.NodeRow("taint", 1, [WORD], lambda: ["a"])]

    def describe_all_nodes(self, max_groups):
        return self.describe_groups(max_groups)

    def build_bars(self):
        return []


BADGE = elements.Badge("ok", "good")
PARAGRAPH = elements.Paragraph(WORD)
CASE = elements.Case("shop/web", "bad", BADGE, "It waits.", lambda: [PARAGRAPH])
FIX = elements.FixDetails(elements.FixTitle("1a2b", "Wait", BADGE), "it fits.", [], "", [elements.CodeBlock(WORD)])
SAMPLES = {
    elements.Paragraph: PARAGRAPH,
    elements.Advice: elements.Advice([PARAGRAPH]),
    elements.SentenceList: elements.SentenceList([WORD]),
    elements.CodeBlock: elements.CodeBlock(WORD),
    elements.Background: elements.Background([PARAGRAPH]),
    elements.Table: elements.Table("Title", ["Name"], [[WORD]]),
    elements.LabelledList: elements.LabelledList(("Name", "Why"), [("a", WORD)]),
    elements.RankedTable: elements.RankedTable("Nodes", "reason", "worst first", [("1", WORD)]),
    elements.ExampleTable: elements.ExampleTable("Title", ("Node", "Why"), lambda _max_rows: [("a", WORD)]),
    elements.Grid: elements.Grid("Title", "Agent", [("pool", 1)], [(WORD, [BADGE])], []),
    elements.NodeMap: SingleNodeMap(),
    elements.FixList: elements.FixList([FIX]),
    elements.CaseList: elements.CaseList([CASE], "keep"),
    elements.SideCaseList: elements.SideCaseList("Title", "waits", [CASE], str),
    elements.TopicList: elements.TopicList([elements.Topic("It waits.", [], [PARAGRAPH], "A pod")]),
}


@pytest.mark.parametrize("output_format", RENDERERS)
@pytest.mark.parametrize("element", get_args(elements.Block), ids=lambda element: element.__name__)
def test_each_format_shows_each_element_but_the_terminal_shows_no_background(element, output_format):
    page = elements.Page("why", "bad", elements.Paragraph("Headline."), [SAMPLES[element]], [], [])
    is_left_out = (element, output_format) == (elements.Background, "text")
    assert (WORD not in RENDERERS[output_format](page)) == is_left_out


@pytest.mark.parametrize("output_format", ["text", "markdown", "html"])
def test_the_taint_of_a_cordon_is_not_told_beside_the_cordon(unpend, dump, output_format):
    cordoned = node("a", taints=[taint("node.kubernetes.io/unschedulable")])
    cordoned["spec"]["unschedulable"] = True
    printed = unpend("--from", dump(cordoned, pod()), "-o", output_format).out
    assert "cordoned" in printed
    assert "cordoned (taint" not in printed


def test_the_terminal_describes_no_nodes_for_the_cases_that_it_abridges(unpend, dump, monkeypatch):
    monkeypatch.setattr(node_map, "describe_group_blockers", lambda *_: pytest.fail("nodes were described"))
    assert "and 20 more workloads" in unpend("--from", dump(*make_cluster_of_small_nodes(3, 30))).out


@pytest.mark.parametrize(
    ("output_format", "imported"),
    [
        ("text", ["unpend.report.pages"]),
        ("json", ["unpend.report.documents"]),
        ("markdown", ["unpend.report.pages"]),
        ("html", ["jinja2", "unpend.report.pages"]),
    ],
)
def test_a_format_imports_only_what_it_needs(output_format, imported):
    program = "import sys; from unpend.cli.main import run_cli; run_cli(sys.argv[1:]); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program, "--from", TRIVY, "-o", output_format], text=True)
    modules = printed.splitlines()[-1].split()
    assert [
        name for name in ("jinja2", "unpend.report.documents", "unpend.report.pages") if name in modules
    ] == imported
