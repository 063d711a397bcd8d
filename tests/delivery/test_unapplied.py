"""The commands of `check`'s fixes name only objects that exist."""

import json

from tests.support.builders import api_object, node, taint, workload
from unpend.fixes.moves.quotas import RETRY_DELAY


def test_a_cron_jobs_simulated_run_gets_no_command(unpend, dump, tmp_path):
    job_spec = workload("Job", "nightly")[0]["spec"]
    path = tmp_path / "app.json"
    path.write_text(json.dumps(api_object("CronJob", "nightly", "shop", spec={"jobTemplate": {"spec": job_spec}})))
    report = unpend("check", "-f", path, "--from", dump(node("a", taints=[taint("t")])), "-o", "json").report
    assert [change["object"]["kind"] for change in report["pods"][0]["fixes"][0]["changes"]] == ["CronJob"]


def test_no_controller_is_said_to_back_off_before_the_input_is_applied(unpend, dump, tmp_path):
    path = tmp_path / "app.json"
    path.write_text(json.dumps(workload("Deployment", "web")[0]))
    quota = api_object("ResourceQuota", "team", "shop", spec={"hard": {"pods": "0"}}, status={"hard": {"pods": "0"}})
    report = unpend("check", "-f", path, "--from", dump(node("a"), quota), "-o", "json").report
    fix = report["pods"][0]["fixes"][0]
    assert [change["object"]["kind"] for change in fix["changes"]] == ["ResourceQuota"]
    assert RETRY_DELAY not in fix["sideEffects"]
