"""What the HTML page holds. test_html_browser.py checks how it behaves."""

import re
from html.parser import HTMLParser
from itertools import product

import pytest

from tests.support.builders import node, pod, taint, workload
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
from unpend.report.render.node_picture import lay_out_node_picture


class ParsedHtml(HTMLParser):
    """Each element as its attributes, with its tag and all the text inside it."""

    def __init__(self, source):
        super().__init__()
        self.elements = []
        self._open = []
        self.feed(source)
        assert not self._open

    def handle_starttag(self, tag, attrs):
        self.elements.append({**dict(attrs), "tag": tag, "text": ""})
        if tag != "meta":
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()["tag"] == tag

    def handle_data(self, data):
        for element in self._open[2:]:
            element["text"] += data

    def find_all(self, tag, css_class=None):
        elements = [element for element in self.elements if element["tag"] == tag]
        if css_class is None:
            return elements
        return [element for element in elements if css_class in element.get("class", "").split()]

    def texts(self, tag, css_class=None):
        return [" ".join(element["text"].split()) for element in self.find_all(tag, css_class)]


@pytest.fixture
def page(unpend):
    """Runs a command, and parses its HTML."""
    return lambda *arguments: ParsedHtml(unpend(*arguments, "-o", "html").out)


@pytest.mark.parametrize("path", sorted(DEMO_CLUSTERS.glob("*.json")), ids=lambda path: path.stem)
def test_the_page_holds_the_causes_advice_and_commands_of_the_json(unpend, path):
    as_json = unpend("fix", "--from", path, "-o", "json")
    as_html = unpend("fix", "--from", path, "-o", "html")
    parsed = ParsedHtml(as_html.out)
    assert as_html.code == as_json.code == 1
    entry = as_json.report["pods"][0]
    [main] = parsed.texts("main")
    assert [sentence for sentence in (entry["summary"], *entry["advice"]) if sentence not in main] == []
    for fix in entry["fixes"]:
        assert f"{fix['title']} {fix['risk']} risk {fix['id']}" in parsed.texts("h4")
        assert set(fix["sideEffects"]) <= set(parsed.texts("li"))
        assert " &&\n".join(fix["delivery"]["commands"]) in {code["text"] for code in parsed.find_all("code")}


def test_the_cause_comes_first_with_its_nodes_and_numbers(page):
    parsed = page("--from", TRIVY)
    assert parsed.texts("h1") == ["It is pinned to worker-2, which has 60m CPU free, and the pod asks for 100m."]
    assert parsed.texts("li", "room") == ["worker-2"]
    assert parsed.texts("li", "unselected") == ["worker-1", "worker-3", "worker-4"]
    assert parsed.texts("figure", "bar") == ["CPU on worker-2 40m short Asked 100m Free 60m of 1930m"]
    assert parsed.find_all("rect", "free")[0]["width"] == "60.0%"


def test_an_overcommitted_node_has_an_empty_bar(page, dump):
    parsed = page("--from", dump(node("a"), pod("big", {"cpu": "3"}, on="a"), pod("p", {"cpu": "1"})))
    assert parsed.find_all("rect", "free")[0]["width"] == "0.0%"


def test_a_selector_that_matches_nothing_leaves_the_colours_to_other_blockers(page, dump):
    parsed = page("--from", dump(node("a", taints=[taint("t")]), node("b"), pod(nodeSelector={"pool": "none"})))
    assert (parsed.texts("li", "taint"), parsed.texts("li", "unselected")) == (["a"], ["b"])


def test_a_shared_cause_is_told_once_and_replicas_are_folded(page, dump):
    parsed = page("--from", dump(*make_cluster_without_network()))
    assert parsed.texts("h1")[0].startswith("4 workloads are held up by one cause.")
    assert parsed.texts("main")[0].count("cni plugin not initialized") == 1
    assert parsed.texts("b", "name") == [f"shop/{name}-0 and 1 more pod" for name in ("cart", "mail", "search", "web")]


def test_every_node_is_named_without_all_nodes(page, dump):
    nodes = [node(f"n{number}", taints=[taint(f"t{number % 20}")]) for number in range(500)]
    names = [text.removeprefix("Names") for text in page("--from", dump(*nodes, pod())).texts("details", "names")]
    assert sorted(", ".join(names).split(", ")) == sorted(f"n{number}" for number in range(500))


@pytest.mark.parametrize("sizes", [[1], [40, 40], [39, 2, 200], [3, 4990, 7]])
def test_the_picture_has_one_cell_for_each_node(sizes):
    picture = lay_out_node_picture(dict(enumerate(sizes)))
    all_cells = []
    for size, outline in zip(sizes, picture.outlines.values(), strict=True):
        cells = []
        for rectangle in re.findall(r"M(\d+) (\d+)h(\d+)v(\d+)", outline):
            left, top, width, height = map(int, rectangle)
            cells += product(range(top, top + height), range(left, left + width))
        assert len(cells) == size
        all_cells += cells
    assert all_cells == [divmod(number, picture.columns) for number in range(sum(sizes))]
    assert all_cells[-1][0] == picture.lines - 1


def test_more_nodes_add_no_elements(page, dump):
    few, many = (page("--from", dump(*make_cluster_of_small_nodes(nodes, 30))) for nodes in (100, 1000))
    assert len(few.elements) == len(many.elements)
    assert len(many.find_all("details", "case")) == 30


def test_a_long_list_hides_no_other_cause(page, dump):
    parsed = page("--from", dump(*make_cluster_of_small_nodes(3, 30), pod("lost", nodeSelector={"pool": "none"})))
    assert parsed.texts("h1") == ["31 workloads are stuck, for 2 reasons."]
    assert parsed.texts("h2", "label")[-1] == "Overview"
    assert "no node matches its nodeSelector pool=none" in parsed.texts("td")
    assert parsed.texts("details", "rest")[0].startswith("25 more")


def test_the_coverage_grid_has_a_mark_for_each_pool(page):
    parsed = page("coverage", "--from", DEMO_CLUSTERS / "eraser-collector.json")
    assert parsed.texts("th")[:5] == ["Agent", "infra (5)", "system (1)", "win (1)", "eraser-system/eraser-collector"]
    assert parsed.texts("td")[:3] == ["0/5", "ok", "-"]
    assert [len(parsed.find_all("li", kind)) for kind in ("taint", "passing", "unselected")] == [5, 1, 1]


def test_pools_shows_the_machine_types_and_the_diff(page, unpend):
    arguments = ("pools", "--pools", DEMO_CLUSTERS / "kube.tf")
    parsed = page(*arguments)
    report = unpend(*arguments, "-o", "json").report
    assert {pool["machineType"] for pool in report["pools"]} <= set(parsed.texts("td"))
    assert report["pods"][0]["fixes"][0]["delivery"]["diff"] in [code["text"] for code in parsed.find_all("code")]


def test_whatif_draws_the_cluster_after_the_change(page):
    parsed = page("whatif", "--drain", "worker-2", "--from", TRIVY)
    [headline] = parsed.texts("h1")
    assert headline.endswith("would go down meanwhile. 1 workload would be stranded. 3 pods would be evicted.")
    assert parsed.texts("li", "health") == ["worker-2"]
    assert "nowhere" in parsed.texts("td")


def test_check_shows_what_its_own_replicas_leave_free(page, dump):
    manifest = dump(workload("Deployment", replicas=2, requests={"cpu": "1500m"})[0], name="app.json")
    parsed = page("check", "-f", manifest, "--from", dump(node("a"), pod("idle", on="a")))
    assert parsed.texts("figure", "bar") == ["CPU on a 1 CPU short Asked 1500m Free 500m of 2 CPUs"]


def test_decode_gives_its_explanation_and_its_command(page, unpend):
    [explanation] = unpend("decode", MESSAGE, "-o", "json").report["explanations"]
    parsed = page("decode", MESSAGE)
    assert parsed.texts("h1") == [explanation["summary"]]
    assert parsed.texts("li") == explanation["proven"] + explanation["likely"]
    assert parsed.texts("code") == [explanation["command"]]


def test_the_all_clear_and_the_warnings_are_shown(page, unpend, dump):
    path = dump(node("a"), pod(on="a"))
    assert page("--from", path).texts("hgroup", "good") == ["Nothing is stuck in any namespace."]
    arguments = ("--from", TRIVY, "--kube-version", "1.20.0")
    assert unpend(*arguments, "-o", "json").report["warnings"][0] in page(*arguments).texts("aside")[0]


@pytest.mark.parametrize("command", COMMANDS)
def test_hostile_text_stays_text(unpend, dump, tmp_path, command):
    source = unpend(*make_hostile_arguments(command, dump, tmp_path), "-o", "html").out
    parsed = ParsedHtml(source)
    [main] = parsed.texts("main")
    assert TAG in main
    assert (r"\u202e" if command == "decode" else ESCAPED_END) in main
    assert source.replace("\n", "").isprintable()
    assert len(parsed.find_all("script")) == 1
    assert not {name for element in parsed.elements for name in element} & {"src", "href", "onerror", "style"}
