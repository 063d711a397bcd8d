"""The HTML page in headless Chromium, opened as a file."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.pages import COMMANDS, TAG, TRIVY, make_cluster_of_small_nodes, make_hostile_arguments
from tests.support.paths import DEMO_CLUSTERS

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")

# The lowest contrast, as WCAG defines it, of any text and of any mark against what lies behind it.
_CONTRASTS = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const rgba = (colour) => {
    pen.clearRect(0, 0, 1, 1); pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1);
    return [...pen.getImageData(0, 0, 1, 1).data].map((value) => value / 255);
  };
  const linear = (value) => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
  const light = ([red, green, blue]) => 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05;
  const behind = (element) => {
    const colour = rgba(getComputedStyle(element).backgroundColor);
    return colour[3] ? colour : behind(element.parentElement);
  };
  const lowest = (elements, property) => Math.min(...elements.map((element) => {
    const ratio = light(rgba(getComputedStyle(element)[property])) / light(behind(element));
    return Math.max(ratio, 1 / ratio);
  }));
  const withText = [...document.body.querySelectorAll("*")].filter(
    (element) => [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim()));
  return {
    text: lowest(withText, "color"),
    marks: lowest([...document.querySelectorAll("path[class]")], "fill"),
    page: light(behind(document.body)),
  };
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_page(browser, unpend, tmp_path):
    """Opens a command's page. Any error or further request fails the test."""
    tabs = []

    def open_in_new_tab(*arguments, **options):
        path = tmp_path / f"report-{len(tabs)}.html"
        path.write_text(unpend(*arguments, "-o", "html").out)
        tab = browser.new_context(**options).new_page()
        tab.problems = []
        tab.on("console", lambda message: tab.problems.append(message.text))
        tab.on("pageerror", lambda error: tab.problems.append(error.message))
        tab.on("request", lambda request: request.url == path.as_uri() or tab.problems.append(request.url))
        tabs.append(tab)
        tab.goto(path.as_uri())
        return tab

    yield open_in_new_tab
    for tab in tabs:
        tab.context.close()
    assert [problem for tab in tabs for problem in tab.problems] == []


def read_clipboard(tab):
    """Pastes into another page, and returns what arrived."""
    other = tab.context.new_page()
    other.set_content("<textarea></textarea>")
    other.press("textarea", "ControlOrMeta+V")
    return other.input_value("textarea")


@pytest.mark.parametrize("command", COMMANDS)
def test_hostile_text_does_not_run_and_fits_a_phone(open_page, dump, tmp_path, command):
    # With the policy off, only the escaping stands in the way.
    arguments = make_hostile_arguments(command, dump, tmp_path)
    tab = open_page(*arguments, bypass_csp=True, viewport={"width": 360, "height": 700})
    assert TAG in tab.inner_text("main")
    assert tab.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 1]
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_policy_refuses_any_other_script_or_image(open_page):
    tab = open_page("--from", TRIVY)
    refused = tab.evaluate("""() => new Promise((done) => {
      const seen = [];
      addEventListener("securitypolicyviolation", (event) => seen.push(event.effectiveDirective) == 2 && done(seen));
      document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = 1"}));
      new Image().src = "data:image/gif;base64,R0lGODlhAQABAAAAACw=";
      setTimeout(() => done(seen), 20000);
    })""")
    assert sorted(refused) == ["img-src", "script-src-elem"]
    assert tab.evaluate("window.ran") is None
    tab.problems.clear()


@pytest.mark.parametrize("has_clipboard_api", [True, False])
def test_tab_reaches_the_button_and_enter_copies_the_command(open_page, unpend, has_clipboard_api):
    [fix] = unpend("--from", TRIVY, "-o", "json").report["pods"][0]["fixes"]
    command = " &&\n".join(fix["delivery"]["commands"])
    tab = open_page("--from", TRIVY)
    if not has_clipboard_api:
        tab.evaluate("delete Navigator.prototype.clipboard")
    button = tab.locator(".fix .sh button").first
    for _ in range(10):
        tab.keyboard.press("Tab")
        if button.evaluate("button => button.matches(':focus-visible')"):
            break
    expect(button).to_be_focused()
    tab.keyboard.press("Enter")
    assert read_clipboard(tab) == command


@pytest.mark.parametrize(
    "arguments",
    [("pools", "--pools", DEMO_CLUSTERS / "kube.tf"), ("coverage", "--from", DEMO_CLUSTERS / "eraser-collector.json")],
    ids=["pools", "coverage"],
)
def test_light_and_dark_have_enough_contrast(open_page, arguments):
    light, dark = (open_page(*arguments, color_scheme=scheme).evaluate(_CONTRASTS) for scheme in ("light", "dark"))
    assert light["page"] / dark["page"] > 10
    assert min(light["text"], dark["text"]) >= 4.5
    assert min(light["marks"], dark["marks"]) >= 3


def test_without_scripts_only_the_buttons_are_missing(open_page, dump):
    tab = open_page("--from", dump(*make_cluster_of_small_nodes(60, 1)), java_script_enabled=False)
    expect(tab.locator(".fix code").last).to_be_visible()
    expect(tab.locator("button").first).to_be_hidden()
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    assert "node-59" in tab.inner_text("main")


def test_print_is_light_and_has_no_buttons(open_page):
    tab = open_page("--from", TRIVY, color_scheme="dark")
    expect(tab.locator("button").first).to_be_visible()
    tab.emulate_media(media="print")
    expect(tab.locator("button").first).to_be_hidden()
    expect(tab.locator(".card")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_page_stays_usable_with_5000_nodes_and_1000_different_pods(open_page, dump, tmp_path):
    tab = open_page("--from", dump(*make_cluster_of_small_nodes(5000, 1000)))
    assert tab.inner_text("h1").startswith("1000 workloads are held up by one cause.")
    assert tab.locator("figcaption").first.inner_text().split() == ["No", "room", "3333", "Taint", "1667"]
    assert tab.locator(".cells").first.bounding_box()["height"] > 100
    assert tab.evaluate("document.querySelectorAll('*').length") < 50_000
    assert (tmp_path / "report-0.html").stat().st_size < 3_000_000
    tab.locator(".rest > summary").press("Enter")
    last = tab.locator(".case").last
    last.locator("summary").press("Enter")
    expect(last.locator(".fix button").first).to_be_visible()
