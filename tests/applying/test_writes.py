"""A write is sent again only when it is known not to have happened, and the server's warnings are shown."""

import os
import signal

import pytest

from tests.applying.fake_cluster import DEPLOYMENT_PATH, JOB, JOBS_PATH, PATCH_DEPLOYMENT, RECREATE_JOB, SECRET
from tests.support.fake_api import hang_up, reply

PATCH = f"PATCH {DEPLOYMENT_PATH}"


def act_and_fail(handler):
    """Makes the write, and then answers as a gateway that has timed out."""
    respond = handler.respond
    handler.respond = lambda *_: respond(504, "timeout", {"Retry-After": 1})
    handler.serve()
    del handler.respond


@pytest.mark.parametrize("fault", [hang_up, reply(503, "busy", Retry_After=0), reply(429, Retry_After=1)])
def test_a_write_that_has_not_arrived_is_sent_again(cluster, fault):
    cluster.server.faults[f"dry {PATCH}"].append(fault)
    cluster.server.faults[PATCH].append(fault)
    assert (cluster.apply(PATCH_DEPLOYMENT).code, len(cluster.server.writes)) == (0, 2)


def test_a_write_that_has_arrived_is_not_sent_again(cluster):
    for key in (PATCH, f"DELETE {JOBS_PATH}/report", f"POST {JOBS_PATH}"):
        cluster.server.faults[key].append(act_and_fail)
    code, _ = cluster.apply(RECREATE_JOB, PATCH_DEPLOYMENT, subject=JOB)
    assert (code, [write.method for write in cluster.server.writes]) == (0, ["DELETE", "POST", "PATCH"])


@pytest.mark.parametrize(
    ("fault", "write_count", "words"),
    [(hang_up, 4, "unknown:    patch"), (reply(429, Retry_After=1), 11, "Nothing was changed")],
)
def test_the_retries_end(cluster, fault, write_count, words):
    cluster.server.faults[PATCH] += [fault] * 20
    code, printed = cluster.apply(PATCH_DEPLOYMENT)
    assert (code, len(cluster.server.writes), words in printed) == (3, write_count, True)


def test_sigterm_gets_the_way_forward_too(cluster):
    cluster.server.faults[f"POST {JOBS_PATH}"].append(lambda _: os.kill(os.getpid(), signal.SIGTERM))
    code, printed = cluster.apply(RECREATE_JOB, subject=JOB)
    assert (code, "To finish the fix:" in printed) == (130, True)


def test_warnings_are_shown_once_and_without_secrets(cluster):
    header = f'299 - "env \\"{SECRET}\\" is odd", 299 - "{"größer".encode().decode("latin-1")}"'
    cluster.server.faults[f"dry POST {JOBS_PATH}"] += [reply(409, {"message": "already exists"}, Warning=header)] * 2
    code, printed = cluster.apply(RECREATE_JOB, subject=JOB)
    assert (code, printed.count('The server warns: env "(hidden)" is odd.\nThe server warns: größer.\n')) == (0, 1)
