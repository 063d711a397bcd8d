"""A diff shows a changed line whole only if nothing else on it may be secret."""

import json

import pytest

from unpend.delivery.editing.diffs import format_unified_diff
from unpend.fixes.proposal import FileEdit

SECRET = "hunter2x"


def diff_of(before, after):
    return format_unified_diff(FileEdit("f", before.encode(), after.encode()))


@pytest.mark.parametrize(
    "line",
    [
        '{"env":[{"name":"A","value":"SECRET"}],"resources":{"requests":{"cpu":"900m"}}}',
        "- {name: app, args: [SECRET], resources: {requests: {cpu: 900m}}}",
        "db: {login: SECRET, cpu: 900m}",
        "db: {login: 'SECRET: a, b', cpu: 900m}",
        "db: {login: SECRET=, cpu: 900m}",
        'db: {blobs: ["SECRET=="], cpu: 900m}',
        "db: {license: {key: SECRET}, cpu: 900m}",
        "db: {vars: [{name: A, value: SECRET}], tolerations: [{operator: Exists}], cpu: 900m}",
        "probe: {requests: [{token: SECRET}], cpu: 900m}",
        "db: {cpu: 900m, image: 'me:SECRET@registry.example/a'}",
        'pool = { cpu = "900m", join = "SECRET" }',
        'cpu = "900m" // SECRET',
        'cpu = /* SECRET */ "900m"',
        "cpu: 900m  # was SECRET",
        '{"a":"x # y","b":"SECRET","cpu":"900m"}',
        json.dumps({"values": "login: SECRET\ncpu: 900m\n"}),
    ],
)
def test_only_the_change_is_shown_of_a_line_that_may_hold_a_secret(line):
    before = line.replace("SECRET", SECRET) + "\n"
    _, _, position, removed, added = diff_of(before, before.replace("900m", "450m")).splitlines()
    assert SECRET not in removed + added
    assert ("900m" in removed, "450m" in added, "cpu" in added, "--apply" in position) == (True,) * 4


@pytest.mark.parametrize("line", ["db: {pin: 4711, password: 4711, cpu: 900m}", "cpu: 900m # the password is 4711"])
def test_a_secret_may_look_plain(line):
    assert "4711" not in diff_of(line, line.replace("900m", "450m"))


def test_a_removed_line_loses_its_comment():
    assert diff_of(f"a:\n  tier: web # {SECRET}\n", "a:\n").endswith("-  tier: web\n")


@pytest.mark.parametrize(
    "line",
    [
        "cpu: 900m  # Keep this small, or it will not fit.",
        "- {name: app, image: 'registry.example/a:1', resources: {requests: {cpu: 900m, memory: 1Gi}}}",
        "nodeSelector: {env: prod, size: 900m}",
        "- {key: team, operator: Equal, value: a, effect: 900m}",
    ],
)
def test_a_plain_line_is_shown_whole(line):
    after = line.replace("900m", "450m")
    assert diff_of(f"{line}\n", f"{after}\n") == f"--- f\n+++ f\n@@ -1 +1 @@\n-{line}\n+{after}\n"


def test_changes_far_apart_in_a_long_line_are_all_shown():
    filler = [{"name": f"V{number}", "value": f"{SECRET}{number}"} for number in range(500)]
    before = {"replicas": 3, "env": filler, "tolerations": [{"key": "a"}]}
    after = before | {"replicas": 2, "tolerations": [{"key": "a"}, {"key": "gpu", "effect": "NoSchedule"}]}
    added = diff_of(json.dumps(before), json.dumps(after)).splitlines()[-1]
    assert SECRET not in added
    assert all(part in added for part in ('"replicas": 2', '"gpu"', '"effect": "NoSchedule"'))
