"""What is hidden in someone else's words, and what must stay for the diagnosis."""

import pytest

from tests.support.builders import event, node, pod
from unpend.text.credentials import hide_credentials


@pytest.mark.parametrize(
    "text",
    [
        "https://me:hunter2@host/x",
        "https://me:a/hunter2@host/x",
        "https://me:a@hunter2@host/x",
        "https://hunter2@host/x",
        "SECRET_KEY=hunter2",
        "AWS_SECRET_ACCESS_KEY = hunter2",
        "mount -o user=me,pass=hunter2",
        "passphrase=hunter2",
        "password:  hunter2",
        "run --password hunter2",
        "bad token: hunter2hunter2",
        '{"token":"hunter2"}',
        r"{\"password\":\"hunter2\"}",
        '{"name":"DB","value":"hunter2"}',
        'EnvVar{Name:"DB", Value:"hunter2"}',
        "Authorization: Token hunter2",
        "sent Bearer hunter2hunter2",
        "ghp_hunter2hunter2",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2hunter2hunter2\n",
        'exec: "mysql -uroot -phunter2": executable file not found',
        "Exec lifecycle hook ([/bin/sh -c login hunter2]) failed - error: command 'login hunter2' exited",
    ],
)
def test_a_marked_secret_is_hidden(text):
    assert "hunter2" not in hide_credentials(text)
    assert "[hidden]" in hide_credentials(text)


@pytest.mark.parametrize(
    "text",
    [
        'Failed to pull image "example.invalid/vault-token:1.2.3-alpine3": not found',
        'failed to fetch token: serviceaccounts "web" not found',
        "get credentials: failed to refresh cached credentials",
        'secret "db" not found',
        "couldn't find key password in Secret shop/db",
        "pull https://example.invalid:5000/app@sha256:0123",
        'exec: "/app": permission denied',
        "1 node(s) had untolerated taint {secret: true}",
    ],
)
def test_words_that_only_mention_a_secret_stay(text):
    assert hide_credentials(text) == text


def test_a_report_hides_the_secret_in_an_event(unpend, dump):
    container_status = {"name": "app", "state": {"waiting": {"reason": "ContainerCreating", "message": ""}}}
    waiting_pod = pod(on="a", status={"phase": "Pending", "containerStatuses": [container_status]})
    failed_mount = event("FailedMount", 'MountVolume.SetUp failed for volume "v" : mount -o password=hunter2 refused')
    printed = unpend("--from", dump(node("a"), waiting_pod, failed_mount), "-o", "json").out
    assert "password=[hidden] refused" in printed
    assert "hunter2" not in printed
