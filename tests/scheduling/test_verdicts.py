"""Verdicts recorded from the real kube-scheduler, and properties that must hold on the same clusters."""

import gzip
import json
import random

import jsonschema
import pytest

import unpend
from tests.support.paths import DATA
from unpend.model.patches import apply_patch
from unpend.report.contract import build_json_schema

RECORDINGS = sorted((DATA / "verdicts").glob("*.jsonl.gz"))
CASES = [json.loads(line) for path in RECORDINGS for line in gzip.decompress(path.read_bytes()).splitlines()]
each_case = pytest.mark.parametrize("case", CASES, ids=[f"{case['kubernetes']}-{i}" for i, case in enumerate(CASES)])


def as_recorded(entry):
    if entry["verdict"] == "fits":
        return {"feasible": entry["feasibleNodes"]}
    if entry["verdict"] == "preempts":
        victims = {candidate["node"]: candidate["victims"] for candidate in entry["preemption"]}
        return {"feasible": entry["feasibleNodes"], "victims": victims, "messageStart": entry["schedulerMessage"]}
    assert entry["verdict"] == "unschedulable"
    return {"feasible": entry["feasibleNodes"], "message": entry["schedulerMessage"]}


def judged(report, case):
    entries = {f"{entry['namespace']}/{entry['name']}": entry for entry in report["pods"]}
    return {name: entries[name] for name in case["expected"]}


def test_every_recording_is_here():
    assert sum(len(case["expected"]) for case in CASES) == 2745


@each_case
def test_the_verdict_is_the_real_schedulers(case, dump):
    entries = judged(unpend.why(dump(*case["cluster"]["items"]), kube_version=case["kubernetes"]), case)
    assert {name: as_recorded(entry) for name, entry in entries.items()} == case["expected"]
    nodes = sorted(item["metadata"]["name"] for item in case["cluster"]["items"] if item["kind"] == "Node")
    for entry in entries.values():
        grouped = [name for group in entry["nodeGroups"] for name in group["nodes"]]
        assert sorted(grouped + entry["feasibleNodes"]) == nodes
        assert all(group["blockers"] and group["count"] == len(group["nodes"]) for group in entry["nodeGroups"])


@pytest.mark.parametrize("case", CASES[::8], ids=lambda case: case["kubernetes"])
def test_the_order_of_a_dump_does_not_change_the_report(case, dump):
    items = case["cluster"]["items"]
    report = unpend.why(dump(*items))
    jsonschema.validate(report, build_json_schema())
    assert unpend.why(dump(*random.Random(1).sample(items, len(items)))) == report


@pytest.mark.parametrize("case", CASES[::4], ids=lambda case: case["kubernetes"])
def test_the_schedulers_own_message_is_never_called_a_disagreement(case, dump, unpend):
    items = json.loads(json.dumps(case["cluster"]["items"]))
    for item in items:
        expected = case["expected"].get(f"{item['metadata'].get('namespace')}/{item['metadata']['name']}", {})
        if item["kind"] == "Pod" and (message := expected.get("message") or expected.get("messageStart")):
            item["status"]["conditions"] = [{"type": "PodScheduled", "status": "False", "message": message}]
    ran = unpend("--from", dump(*items), "--all-nodes")
    assert (ran.code, ran.err) == (1, "")
    assert "disagrees" not in ran.out


@pytest.mark.parametrize("case", CASES[::4], ids=lambda case: case["kubernetes"])
def test_a_pod_fits_in_a_dump_that_has_its_best_fix_written_into_it(case, dump):
    """Reading the patched objects anew shares nothing with the overlays on which the fix was tried."""
    items, version = case["cluster"]["items"], case["kubernetes"]
    fixed = [entry for entry in unpend.why(dump(*items), kube_version=version)["pods"] if entry["fixes"]]
    patching = [e for e in fixed if all(change["patch"] for change in e["fixes"][0]["changes"])]
    assert patching
    for entry in patching[:3]:
        changed = items
        for change in entry["fixes"][0]["changes"]:
            named = (change["object"]["kind"], change["object"]["namespace"], change["object"]["name"])
            changed = [
                apply_patch(one, change["patch"])
                if (one["kind"], one["metadata"].get("namespace"), one["metadata"]["name"]) == named
                else one
                for one in changed
            ]
        after = unpend.why(dump(*changed), namespace=entry["namespace"], kube_version=version)["pods"]
        assert next(one for one in after if one["name"] == entry["name"])["verdict"] in ("fits", "preempts", "starting")
