"""A CronJob's stuck Jobs get one fix, after which one of them runs at most."""

import pytest

from tests.fixes.helpers import list_actions
from tests.support.builders import HOST, api_object, container, node, owned_by, timestamp, workload
from tests.support.quota_builders import exceeded, quota, refusal

NODE = node("a", {"tier": "web"})
MISSPELT = {"nodeSelector": {"tier": "Web"}}
CLEARING = [("patch", "CronJob", "send"), ("delete", "Job", "p-1"), ("delete", "Job", "p-2")]


def build_run(name, minute, pod_spec=MISSPELT, **fields):
    job, *pods = workload("Job", name, pod_spec=pod_spec, **fields)
    job["metadata"] |= {**owned_by("CronJob", "send"), "creationTimestamp": timestamp(minute)}
    return [job, *pods]


def build_cron_job(pod_spec=MISSPELT):
    template = workload("Job", pod_spec=pod_spec)[0]["spec"]["template"]
    return api_object("CronJob", "send", "shop", spec={"jobTemplate": {"spec": {"template": template}}})


def build_blocked_cron_job(**spec):
    """It has waited for its Job `p` for half an hour."""
    cron_job = build_cron_job()
    cron_job["spec"] |= {"concurrencyPolicy": "Forbid", "schedule": "* * * * *"} | spec
    cron_job["status"] = {"active": [{"kind": "Job", "name": "p"}], "lastScheduleTime": timestamp(0)}
    return [cron_job, *build_run("p", 30)]


PILE = [item for number in (1, 2, 3) for item in build_run(f"p-{number}", number)]


@pytest.mark.parametrize("target", [(), ("cronjob/send",), ("job/p-1",)])
def test_one_fix_serves_the_pile_whatever_was_asked(unpend, dump, target):
    arguments = ("fix", *target, "-n", "shop", "--from", dump(NODE, build_cron_job(), *PILE))
    first, *others = (entry["fixes"] for entry in unpend(*arguments, "-o", "json").report["pods"])
    assert list_actions(first[0]) == [*CLEARING, ("recreate", "Job", "p-3")]
    assert all(fixes == first for fixes in others)
    assert unpend(*arguments).out.count("It drops 2 runs") == len(first)


def test_the_pile_is_cleared_before_a_node_opens_to_it(entry):
    fix = entry(node("a", {"tier": "Web"}, unschedulable=True), build_cron_job(), *PILE)["fixes"][0]
    assert list_actions(fix) == [*CLEARING[1:], ("patch", "Node", "a")]


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (build_run("other", 0, replicas=2, on=["a"]), "part of the work running"),
        (build_run("other", 0, {**MISSPELT, "containers": [container(args=["--all"])]}), "different work"),
    ],
)
def test_a_job_that_has_started_or_does_other_work_is_left_and_named(entry, other, reason):
    fix = entry(NODE, build_cron_job(), *PILE, *other)["fixes"][0]
    assert list_actions(fix) == [*CLEARING, ("recreate", "Job", "p-3")]
    assert any("Job other" in effect and reason in effect for effect in fix["sideEffects"])


@pytest.mark.parametrize(("tier", "last_action"), [("web", "delete"), ("WEB", "recreate")])
def test_the_pile_is_only_cleared_if_the_cron_job_has_been_mended(entry, tier, last_action):
    fix = entry(NODE, build_cron_job({"nodeSelector": {"tier": tier}}), *PILE)["fixes"][0]
    assert list_actions(fix) == [*CLEARING[1:], (last_action, "Job", "p-3")]


def test_the_quota_that_the_pile_holds_need_not_be_raised(entry):
    objects = [*build_run("p-1", 1), *build_run("p-2", 2), *build_run("p", 3, pending=0)]
    fix = entry(NODE, build_cron_job(), quota({"pods": (2, 2)}), refusal(exceeded("pods"), "Job"), *objects)["fixes"][0]
    assert list_actions(fix) == [*CLEARING, ("recreate", "Job", "p")]


@pytest.mark.parametrize(("policy", "action"), [("Allow", "recreate"), ("Forbid", "delete")])
def test_a_single_job_of_a_mended_cron_job_runs_again_unless_it_blocks_the_next(entry, policy, action):
    cron_job = build_cron_job({"nodeSelector": {"tier": "web"}})
    cron_job["spec"]["concurrencyPolicy"] = policy
    assert list_actions(entry(NODE, cron_job, *build_run("p", 1))["fixes"][0]) == [(action, "Job", "p")]


@pytest.mark.parametrize(
    ("spec", "action"),
    [
        ({}, "delete"),
        ({"concurrencyPolicy": "Allow"}, "recreate"),
        ({"suspend": True}, "recreate"),
        ({"startingDeadlineSeconds": 0}, "recreate"),
        ({"schedule": "0 3 29 2 *"}, "recreate"),
    ],
)
def test_no_copy_of_a_job_runs_beside_the_overdue_run_that_it_held_back(entry, spec, action):
    fix = entry(NODE, *build_blocked_cron_job(**spec))["fixes"][0]
    assert list_actions(fix) == [("patch", "CronJob", "send"), (action, "Job", "p")]


def test_apply_finds_the_fix_of_a_cron_job_that_waits_for_its_job(unpend, dump):
    ran = unpend("fix", "cronjob/send", "-n", "shop", "--apply", "--from", dump(NODE, *build_blocked_cron_job()))
    assert "has missed" in ran.out
    assert "with --from, --apply may only edit files" in ran.err


@pytest.mark.parametrize(("owner", "unpinned"), [({}, True), (owned_by("Backup", "nightly"), False)])
def test_a_cron_job_is_unpinned_unless_an_operator_made_it(entry, owner, unpinned):
    pinned = {"nodeSelector": {HOST: "retired"}}
    cron_job = build_cron_job(pinned)
    cron_job["metadata"] |= owner
    fixes = entry(node("a"), cron_job, *build_run("p", 1, pinned))["fixes"]
    assert any("Drop the nodeSelector" in fix["title"] for fix in fixes) is unpinned
