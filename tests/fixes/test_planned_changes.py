"""Which objects a fix changes, and in what way."""

import pytest

from tests.fixes.helpers import list_actions
from tests.support.builders import (
    api_object,
    container,
    node,
    owned_by,
    pod,
    taint,
    workload,
)


@pytest.mark.parametrize(
    ("objects", "changes"),
    [
        ([pod()], [("patch", "Pod", "p")]),
        ([pod(requests={"cpu": "2100m"})], [("recreate", "Pod", "p")]),
        (workload("Deployment"), [("patch", "Deployment", "p")]),
        (workload("Job"), [("recreate", "Job", "p")]),
        (workload("StatefulSet"), [("patch", "StatefulSet", "p"), ("delete", "Pod", "p-0")]),
        (workload("ReplicaSet"), [("patch", "ReplicaSet", "p"), ("delete", "Pod", "p-0")]),
    ],
)
def test_the_topmost_object_is_changed_in_the_way_that_it_allows(entry, objects, changes):
    assert list_actions(entry(node("a", taints=[taint("t")]), *objects)["fixes"][0]) == changes


def test_a_cron_job_is_changed_along_with_its_job(entry):
    job, waiting = workload("Job")
    job["metadata"] |= owned_by("CronJob", "nightly")
    cron_job = api_object("CronJob", "nightly", "shop", spec={"jobTemplate": {"spec": job["spec"]}})
    best = entry(node("a", taints=[taint("t")]), cron_job, job, waiting)["fixes"][0]
    assert list_actions(best) == [("patch", "CronJob", "nightly"), ("recreate", "Job", "p")]


def test_a_cron_job_that_was_repaired_already_is_left_alone(entry):
    job, waiting = workload("Job", requests={"cpu": "2500m"})
    job["metadata"] |= owned_by("CronJob", "nightly")
    repaired = {"spec": {"template": {"spec": {"containers": [container(requests={"cpu": "100m"})]}}}}
    cron_job = api_object("CronJob", "nightly", "shop", spec={"jobTemplate": repaired})
    fix = entry(node("a"), job, waiting, cron_job)["fixes"][0]
    assert list_actions(fix) == [("recreate", "Job", "p")]
