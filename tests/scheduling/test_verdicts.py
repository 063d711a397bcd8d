"""Verdicts recorded from the real kube-scheduler, and properties that must hold on the same clusters."""

import copy
import random

import jsonschema
import pytest

import unpend
from tests.support.recorded_verdicts import CASES
from unpend.model.patches import apply_patch
from unpend.report.schema import build_json_schema

CASE_IDS = [f"{case['kubernetes']}-{number}" for number, case in enumerate(CASES)]


def to_recorded_form(entry):
    """Reduces a pod's entry to what the recording has of the real scheduler's answer."""
    if entry["verdict"] == "fits":
        return {"feasible": entry["feasibleNodes"]}
    if entry["verdict"] == "preempts":
        victims = {candidate["node"]: candidate["victims"] for candidate in entry["preemption"]}
        return {"feasible": entry["feasibleNodes"], "victims": victims, "messageStart": entry["schedulerMessage"]}
    assert entry["verdict"] == "unschedulable"
    return {"feasible": entry["feasibleNodes"], "message": entry["schedulerMessage"]}


def find_recorded_pods(report, case):
    entries = {f"{entry['namespace']}/{entry['name']}": entry for entry in report["pods"]}
    return {name: entries[name] for name in case["expected"]}


def with_changes(items, changes):
    """Applies the patches of a fix to the objects of a dump."""
    items_by_id = {(item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]): item for item in items}
    for change in changes:
        target = change["object"]
        target_id = (target["kind"], target["namespace"], target["name"])
        items_by_id[target_id] = apply_patch(items_by_id[target_id], change["patch"])
    return list(items_by_id.values())


def has_only_patches(fix):
    return all(change["patch"] for change in fix["changes"])


def test_every_recording_is_here():
    assert sum(len(case["expected"]) for case in CASES) == 2745


@pytest.mark.parametrize("case", CASES, ids=CASE_IDS)
def test_the_verdict_is_the_real_schedulers(case, dump):
    entries = find_recorded_pods(unpend.why(dump(*case["cluster"]["items"]), kube_version=case["kubernetes"]), case)
    assert {name: to_recorded_form(entry) for name, entry in entries.items()} == case["expected"]
    nodes = sorted(item["metadata"]["name"] for item in case["cluster"]["items"] if item["kind"] == "Node")
    for entry in entries.values():
        grouped_nodes = [name for group in entry["nodeGroups"] for name in group["nodes"]]
        assert sorted(grouped_nodes + entry["feasibleNodes"]) == nodes
        assert all(group["blockers"] and group["count"] == len(group["nodes"]) for group in entry["nodeGroups"])


@pytest.mark.parametrize("case", CASES[::8], ids=lambda case: case["kubernetes"])
def test_the_order_of_a_dump_does_not_change_the_report(case, dump):
    items = case["cluster"]["items"]
    report = unpend.why(dump(*items))
    jsonschema.validate(report, build_json_schema())
    assert unpend.why(dump(*random.Random(1).sample(items, len(items)))) == report


@pytest.mark.parametrize("case", CASES[::4], ids=lambda case: case["kubernetes"])
def test_the_schedulers_own_message_is_never_called_a_disagreement(case, dump, unpend):
    items = copy.deepcopy(case["cluster"]["items"])
    for item in items:
        expected = case["expected"].get(f"{item['metadata'].get('namespace')}/{item['metadata']['name']}", {})
        message = expected.get("message") or expected.get("messageStart")
        if item["kind"] == "Pod" and message:
            item["status"]["conditions"] = [{"type": "PodScheduled", "status": "False", "message": message}]
    result = unpend("--from", dump(*items), "--all-nodes")
    assert (result.code, result.err) == (1, "")
    assert "disagrees" not in result.out


@pytest.mark.parametrize("case", CASES[::4], ids=lambda case: case["kubernetes"])
def test_a_pod_fits_in_a_dump_that_has_its_best_fix_written_into_it(case, dump):
    """Reading the patched objects anew shares nothing with the overlays on which the fix was tried."""
    items = case["cluster"]["items"]
    version = case["kubernetes"]
    entries = unpend.why(dump(*items), kube_version=version)["pods"]
    patchable = [entry for entry in entries if entry["fixes"] and has_only_patches(entry["fixes"][0])]
    assert patchable
    for entry in patchable[:3]:
        fixed_dump = dump(*with_changes(items, entry["fixes"][0]["changes"]))
        fixed_entries = unpend.why(fixed_dump, namespace=entry["namespace"], kube_version=version)["pods"]
        verdicts = {fixed_entry["name"]: fixed_entry["verdict"] for fixed_entry in fixed_entries}
        assert verdicts[entry["name"]] in ("fits", "preempts", "starting")
