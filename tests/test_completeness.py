"""No step of docs/development/contributing.md has been skipped. Each failure says what to add, and where."""

import ast
import pkgutil
from pathlib import Path
from unittest.mock import Mock

import pytest

from unpend.catalog.filter_codes import FILTER_CODES, find_filter_code
from unpend.diagnosis.blocker_phrases import describe_blocker
from unpend.diagnosis.unscheduled.pod_blockers import describe_pod_blocker
from unpend.messages.reason_parser import classify_reason
from unpend.model.kube_versions import NEWEST_VERSION
from unpend.scheduling import blockers, filters, scheduler_message
from unpend.scheduling.filter_registry import FILTERS
from unpend.scheduling.filter_runner import PreFilterRejection

ROOT = Path(__file__).parents[1]
FIXES = ROOT / "src/unpend/fixes"

# The classes that only hold what their subclasses share.
ABSTRACT_BLOCKERS = (blockers.Blocker, blockers.ClaimBlocker, blockers.DelayedClaimBlocker, blockers.DeviceBlocker)
BLOCKERS = [
    value
    for value in vars(blockers).values()
    if isinstance(value, type) and issubclass(value, blockers.Blocker) and value not in ABSTRACT_BLOCKERS
]
# The blockers that are no filter's verdict. Any other is held to all that a filter's blocker needs.
NON_FILTER_BLOCKERS = (
    blockers.UncheckedRule,
    blockers.NoNodes,
    blockers.NodeUnderPressure,
    blockers.NodeNotReady,
    blockers.NodeOSMismatch,
    blockers.TolerationExpires,
    blockers.ReportedBlocker,
)
FILTER_BLOCKERS = [blocker_type for blocker_type in BLOCKERS if blocker_type not in NON_FILTER_BLOCKERS]
# This filter's blocker has the code "other", which has no row.
PLUGIN_WITHOUT_CODE, BLOCKER_WITHOUT_CODE = "NodeDeclaredFeatures", blockers.MissingNodeFeature
# The scheduler does not try such a pod, so it has no words for it.
BLOCKER_WITHOUT_REASON = blockers.DeviceClaimNotReady


def for_each(blocker_types, but=None):
    return pytest.mark.parametrize(
        "blocker_type", [blocker_type for blocker_type in blocker_types if blocker_type is not but]
    )


def build_blocker(blocker_type):
    """Fills the fields with stand-ins, which are enough for its code and for the scheduler's words."""
    parts_of_codes = {"resource": "cpu", "blocker_code": "other"}
    return blocker_type(*(parts_of_codes.get(field, Mock()) for field in blocker_type.__struct_fields__))


def find_scheduler_reason(blocker_type):
    """Returns None if there is none. A rejection falls back on the words for one node, so this covers both."""
    rejection = PreFilterRejection("", build_blocker(blocker_type))
    try:
        return scheduler_message._format_rejection(Mock(kube_version=NEWEST_VERSION), rejection)  # noqa: SLF001
    except KeyError:
        return None


def is_worded_for_pod(blocker_type):
    # The words for these two need a real cluster.
    if blocker_type in (blockers.ClaimUnbound, blockers.ClaimMissing):
        return True
    try:
        return bool(describe_pod_blocker(Mock(), Mock(), build_blocker(blocker_type)))
    except KeyError:
        return False


def walk_sources(folder):
    for path in sorted(folder.rglob("*.py")):
        yield from ast.walk(ast.parse(path.read_text()))


@pytest.mark.parametrize("module", [module.name for module in pkgutil.iter_modules(filters.__path__)])
def test_a_filter_is_registered(module):
    registered = {prepare.__module__ for prepare in FILTERS.values()}
    assert f"{filters.__name__}.{module}" in registered, (
        f"Add {module}.prepare to FILTERS in scheduling/filter_registry.py."
    )


def test_the_codes_are_in_the_order_of_the_filters():
    plugins = [row.plugin for row in FILTER_CODES.values()]
    expected = [plugin for plugin in FILTERS if plugin != PLUGIN_WITHOUT_CODE]
    advice = "Give each filter its rows in catalog/filter_codes.py, under its name in FILTERS and in that order."
    assert list(dict.fromkeys(plugins)) == expected, advice
    assert plugins == sorted(plugins, key=expected.index), advice


@for_each(BLOCKERS)
def test_a_blocker_has_unpends_wording(blocker_type):
    is_worded_for_node = describe_blocker.dispatch(blocker_type) is not describe_blocker.dispatch(object)
    assert is_worded_for_node or is_worded_for_pod(blocker_type), (
        f"Register {blocker_type.__name__} with describe_blocker in diagnosis/blocker_phrases.py. If it stops the pod "
        "whatever the node, add it to _TEMPLATES in diagnosis/unscheduled/pod_blockers.py instead."
    )


@for_each(FILTER_BLOCKERS, but=BLOCKER_WITHOUT_REASON)
def test_a_filters_blocker_has_the_schedulers_wording(blocker_type):
    assert find_scheduler_reason(blocker_type), (
        f"Add {blocker_type.__name__} to _FIXED_REASONS in scheduling/scheduler_message.py, with its words in "
        "text/scheduler_phrases.py. If no filter gives it, add it to NON_FILTER_BLOCKERS in this file."
    )


@for_each(FILTER_BLOCKERS, but=BLOCKER_WITHOUT_CODE)
def test_a_filters_blocker_has_a_row(blocker_type):
    assert find_filter_code(build_blocker(blocker_type).code), (
        f"Give {blocker_type.__name__} a CODE in scheduling/blockers.py, and that a row in catalog/filter_codes.py."
    )


@for_each(BLOCKERS)
def test_a_blockers_code_is_in_the_manual(blocker_type):
    code = build_blocker(blocker_type).code.replace(":cpu", ":RESOURCE")
    lines = (ROOT / "docs/reference/verdicts.md").read_text().splitlines()
    first_cells = [line.split("|")[1] for line in lines if line.startswith("|")]
    is_listed = any(f"`{code}`" in cell for cell in first_cells)
    assert is_listed, f"Add `{code}` to the table of codes in docs/reference/verdicts.md."


@pytest.mark.parametrize("code", FILTER_CODES)
def test_the_schedulers_wording_parses_back_to_the_code(code):
    reasons = [
        reason
        for blocker_type in FILTER_BLOCKERS
        if build_blocker(blocker_type).code.partition(":")[0] == code
        and (reason := find_scheduler_reason(blocker_type))
    ]
    assert reasons, f'No blocker with CODE = "{code}" has a wording in scheduling/scheduler_message.py. Add one.'
    for reason in reasons:
        assert classify_reason(reason).code.partition(":")[0] == code, (
            f'Add "{reason}" to _CODES_BY_WORDING in messages/reason_parser.py, before any wording that it contains.'
        )


def test_every_move_is_used():
    definitions = [node.name for node in walk_sources(FIXES / "moves") if isinstance(node, ast.FunctionDef)]
    used = set()
    for node in walk_sources(FIXES):
        if isinstance(node, ast.Attribute):
            used.add(node.attr)
        elif isinstance(node, ast.Name):
            used.add(node.id)
    unused = [name for name in definitions if name.startswith("suggest_") and name not in used]
    assert not unused, f"List {', '.join(unused)} in fixes/next_moves.py: under its blocker in _MOVES_BY_BLOCKER."
