import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from tests.support.builders import node, pod, taint, workload
from tests.support.pages import COMMANDS, DEMOS, MESSAGE, SHOWN, TAG, TRIVY, crowded, hostile_arguments, network_down
from unpend.report.render.node_picture import lay_out_node_picture


class Parsed(HTMLParser):
    """Each element as its attributes, with its tag and all the text inside it."""

    def __init__(self, source):
        super().__init__()
        self.elements, self._open = [], []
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

    def all(self, tag, kind=None):
        return [one for one in self.elements if one["tag"] == tag and kind in (None, *one.get("class", "").split())]

    def texts(self, tag, kind=None):
        return [" ".join(one["text"].split()) for one in self.all(tag, kind)]


@pytest.fixture
def page(unpend):
    return lambda *arguments: Parsed(unpend(*arguments, "-o", "html").out)


@pytest.mark.parametrize("path", sorted(DEMOS.glob("*.json")), ids=lambda path: path.stem)
def test_it_holds_the_causes_advice_and_commands_of_the_json(unpend, path):
    ran, shown = unpend("fix", "--from", path, "-o", "json"), unpend("fix", "--from", path, "-o", "html")
    parsed = Parsed(shown.out)
    assert shown.code == ran.code == 1
    entry = ran.report["pods"][0]
    [main] = parsed.texts("main")
    assert [one for one in (entry["summary"], *entry["advice"]) if one not in main] == []
    for fix in entry["fixes"]:
        assert f"{fix['title']} {fix['risk']} risk {fix['id']}" in parsed.texts("h4")
        assert set(fix["sideEffects"]) <= set(parsed.texts("li"))
        assert set(fix["delivery"]["commands"]) <= {one["text"] for one in parsed.all("code")}


def test_the_cause_comes_first_with_its_nodes_and_numbers(page):
    parsed = page("--from", TRIVY)
    assert parsed.texts("h1") == ["It is pinned to worker-2, which has 60m CPU free, and the pod asks for 100m."]
    assert parsed.texts("li", "room") == ["worker-2"]
    assert parsed.texts("li", "unselected") == ["worker-1", "worker-3", "worker-4"]
    assert parsed.texts("figure", "bar") == ["CPU on worker-2 40m short Asked 100m Free 60m of 1930m"]
    assert parsed.all("rect", "free")[0]["width"] == "60.0%"


def test_an_overcommitted_node_has_an_empty_bar(page, dump):
    parsed = page("--from", dump(node("a"), pod("big", {"cpu": "3"}, on="a"), pod("p", {"cpu": "1"})))
    assert parsed.all("rect", "free")[0]["width"] == "0.0%"


def test_a_selector_that_matches_nothing_leaves_the_colours_to_other_blockers(page, dump):
    parsed = page("--from", dump(node("a", taints=[taint("t")]), node("b"), pod(nodeSelector={"pool": "none"})))
    assert (parsed.texts("li", "taint"), parsed.texts("li", "unselected")) == (["a"], ["b"])


def test_a_shared_cause_is_told_once_and_replicas_are_folded(page, dump):
    parsed = page("--from", dump(*network_down()))
    assert parsed.texts("h1")[0].startswith("4 workloads are held up by one cause.")
    assert parsed.texts("main")[0].count("cni plugin not initialized") == 1
    assert parsed.texts("b", "name") == [f"shop/{name}-0 and 1 more pod" for name in ("cart", "mail", "search", "web")]


def test_every_node_is_named_without_all_nodes(page, dump):
    nodes = [node(f"n{i}", taints=[taint(f"t{i % 20}")]) for i in range(500)]
    names = [text.removeprefix("Names") for text in page("--from", dump(*nodes, pod())).texts("details", "names")]
    assert sorted(", ".join(names).split(", ")) == sorted(f"n{i}" for i in range(500))


@pytest.mark.parametrize("sizes", [[1], [40, 40], [39, 2, 200], [3, 4990, 7]])
def test_the_picture_has_one_cell_for_each_node(sizes):
    drawn, seen = lay_out_node_picture(dict(enumerate(sizes))), []
    for size, outline in zip(sizes, drawn.outlines.values(), strict=True):
        boxes = [map(int, box) for box in re.findall(r"M(\d+) (\d+)h(\d+)v(\d+)", outline)]
        cells = [(y + down, x + right) for x, y, w, h in boxes for down in range(h) for right in range(w)]
        assert len(cells) == size
        seen += cells
    assert seen == [divmod(i, drawn.columns) for i in range(sum(sizes))]
    assert seen[-1][0] == drawn.lines - 1


def test_more_nodes_add_no_elements(page, dump):
    few, many = (page("--from", dump(*crowded(nodes, 30))) for nodes in (100, 1000))
    assert len(few.elements) == len(many.elements)
    assert len(many.all("details", "case")) == 30


def test_a_long_list_hides_no_other_cause(page, dump):
    parsed = page("--from", dump(*crowded(3, 30), pod("lost", nodeSelector={"pool": "none"})))
    assert parsed.texts("h2", "label")[-1] == "All 31 workloads"
    assert parsed.texts("td")[:2] == ["30", "1"]
    assert parsed.texts("details", "rest")[0].startswith("25 more")


def test_the_coverage_grid(page):
    parsed = page("coverage", "--from", DEMOS / "eraser-collector.json")
    assert parsed.texts("th")[:5] == ["Agent", "infra (5)", "system (1)", "win (1)", "eraser-system/eraser-collector"]
    assert parsed.texts("td")[:3] == ["0/5", "ok", "-"]
    assert [len(parsed.all("li", kind)) for kind in ("taint", "passing", "unselected")] == [5, 1, 1]


def test_pools_with_a_diff(page, unpend):
    arguments = ("pools", "--pools", DEMOS / "kube.tf")
    parsed, report = page(*arguments), unpend(*arguments, "-o", "json").report
    assert {pool["machineType"] for pool in report["pools"]} <= set(parsed.texts("td"))
    assert report["pods"][0]["fixes"][0]["delivery"]["diff"] in [one["text"] for one in parsed.all("code")]


def test_whatif_draws_the_cluster_after_the_change(page):
    parsed = page("whatif", "--drain", "worker-2", "--from", TRIVY)
    assert parsed.texts("h1") == ["1 workload would be stranded. 3 pods would be evicted."]
    assert parsed.texts("li", "health") == ["worker-2"]
    assert "nowhere" in parsed.texts("td")


def test_check_shows_the_room_that_its_own_replicas_leave(page, dump):
    manifest = dump(workload("Deployment", replicas=2, requests={"cpu": "1500m"})[0], name="app.json")
    parsed = page("check", "-f", manifest, "--from", dump(node("a"), pod("idle", on="a")))
    assert parsed.texts("figure", "bar") == ["CPU on a 1 short Asked 1500m Free 500m of 2"]


def test_decode(page, unpend):
    [explanation] = unpend("decode", MESSAGE, "-o", "json").report["explanations"]
    parsed = page("decode", MESSAGE)
    assert parsed.texts("h1") == [explanation["summary"]]
    assert parsed.texts("li") == explanation["proven"] + explanation["likely"]
    assert parsed.texts("code") == [explanation["command"]]


def test_nothing_stuck_and_warnings(page, unpend, dump):
    path = dump(node("a"), pod(on="a"))
    assert page("--from", path).texts("hgroup", "good") == ["Nothing is stuck in any namespace."]
    arguments = ("--from", TRIVY, "--kube-version", "1.20.0")
    assert unpend(*arguments, "-o", "json").report["warnings"][0] in page(*arguments).texts("aside")[0]


@pytest.mark.parametrize("command", COMMANDS)
def test_hostile_text_stays_text(unpend, dump, tmp_path, command):
    source = unpend(*hostile_arguments(command, dump, tmp_path), "-o", "html").out
    parsed = Parsed(source)
    [main] = parsed.texts("main")
    assert TAG in main
    assert (r"\u202e" if command == "decode" else SHOWN) in main
    assert source.replace("\n", "").isprintable()
    assert len(parsed.all("script")) == 1
    assert not {name for one in parsed.elements for name in one} & {"src", "href", "onerror", "style"}


def test_other_formats_do_not_import_jinja():
    program = "import sys; from unpend.cli.main import run_cli; run_cli(sys.argv[1:]); print('jinja2' in sys.modules)"
    for form, imported in (("markdown", "False"), ("html", "True")):
        out = subprocess.check_output([sys.executable, "-c", program, "--from", TRIVY, "-o", form], text=True)
        assert out.endswith(f"{imported}\n")
