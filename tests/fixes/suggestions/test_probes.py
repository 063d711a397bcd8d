import json

import pytest

from tests.support.container_builders import (
    HOUR,
    backing_off,
    container_event,
    ended,
    http_probe,
    ready_node,
    running,
    started_pod,
    status_of,
)
from tests.support.suggestion_builders import failing_workload, list_suggestions, patch_pod_spec

REFUSED = "dial tcp 10.0.0.7:8080: connect: connection refused"
TIMED_OUT = 'Get "http://10.0.0.7:8080/health": context deadline exceeded'


@pytest.fixture
def suggest(unpend, dump):
    """Gives the container as each suggestion would leave it, for a probe that gets this answer."""

    def list_containers(app, answer, *, kind="liveness", run_length=40, **fields):
        events = [container_event("Unhealthy", f"{kind.capitalize()} probe failed: {answer}")]
        if kind == "readiness":
            fields["status"] = status_of(running())
        else:
            events.append(container_event("Killing", f"Container app failed {kind} probe, will be restarted"))
        objects = failing_workload(ended(137, after=run_length), app, **fields)
        suggestions = list_suggestions(unpend, dump(ready_node(), *objects, *events))
        assert "hunter2" not in json.dumps(suggestions)
        return [patch_pod_spec(objects, suggestion)["containers"][0] for suggestion in suggestions]

    return list_containers


def test_a_slow_start_gets_a_startup_probe_that_asks_the_same(suggest):
    (app,) = suggest({"livenessProbe": http_probe(initialDelaySeconds=5)}, REFUSED)
    assert app["startupProbe"] == http_probe(periodSeconds=10, failureThreshold=30)
    assert app["livenessProbe"] == http_probe(initialDelaySeconds=5)


def test_a_probe_with_a_login_is_delayed_and_not_copied(suggest):
    probe = {"exec": {"command": ["mysqladmin", "ping", "-phunter2"]}}
    (app,) = suggest({"livenessProbe": probe}, "not yet")
    assert app["livenessProbe"] == probe | {"initialDelaySeconds": 300}
    assert "startupProbe" not in app


def test_a_startup_probe_gets_three_times_as_long(suggest):
    (app,) = suggest({"startupProbe": http_probe(failureThreshold=30)}, REFUSED, kind="startup", run_length=300)
    assert app["startupProbe"] == http_probe(failureThreshold=90)


def test_a_program_that_stalls_later_gets_a_longer_timeout_or_more_tries(suggest):
    apps = suggest({"livenessProbe": http_probe()}, TIMED_OUT, run_length=HOUR)
    assert [app["livenessProbe"] for app in apps] == [http_probe(timeoutSeconds=5), http_probe(failureThreshold=9)]


def test_an_undeclared_port_is_corrected_in_every_probe_that_has_it(suggest):
    app = {"ports": [{"containerPort": 3000}], "livenessProbe": http_probe(), "readinessProbe": http_probe()}
    corrected = suggest(app, REFUSED)[0]
    assert corrected["livenessProbe"] == corrected["readinessProbe"] == http_probe(3000)


def test_no_port_is_chosen_among_several(suggest):
    app = {"ports": [{"containerPort": 3000}, {"containerPort": 9090}], "readinessProbe": http_probe()}
    assert suggest(app, REFUSED, kind="readiness") == []


def test_a_probe_that_is_answered_in_plain_http_gets_that_scheme(suggest):
    probe = {"httpGet": {"port": 8080, "scheme": "HTTPS"}}
    (app,) = suggest({"readinessProbe": probe}, "http: server gave HTTP response to HTTPS client", kind="readiness")
    assert app["readinessProbe"] == {"httpGet": {"port": 8080, "scheme": "HTTP"}}


def test_more_time_is_not_suggested_for_a_wrong_path(suggest):
    assert suggest({"livenessProbe": http_probe()}, "HTTP probe failed with statuscode: 404") == []


@pytest.mark.parametrize(
    "template_app",
    [
        {"livenessProbe": http_probe(initialDelaySeconds=90)},
        {"livenessProbe": http_probe(), "startupProbe": http_probe()},
    ],
)
def test_nothing_is_suggested_for_a_template_that_has_been_changed_since(suggest, template_app):
    assert suggest({"livenessProbe": http_probe()}, REFUSED, template_app=template_app) == []


def test_the_probe_of_a_bare_pod_is_not_copied_since_it_is_read_only_in_part(unpend, dump):
    app = {"livenessProbe": {"exec": {"command": ["check"]}, "periodSeconds": 5}}
    killing = container_event("Killing", "Container app failed liveness probe, will be restarted")
    objects = ready_node(), killing, started_pod(backing_off(ended(137, after=15)), app=app)
    (suggestion,) = list_suggestions(unpend, dump(*objects))
    assert suggestion["title"] == "Raise the initialDelaySeconds of the liveness probe to 300"
    assert suggestion["checked"].startswith("the pod then fits a")


def test_only_the_advice_that_no_suggestion_follows_is_kept(unpend, dump):
    events = [
        container_event("Unhealthy", f"Liveness probe failed: {REFUSED}"),
        container_event("Killing", "Container app failed liveness probe, will be restarted"),
    ]
    objects = failing_workload(ended(137, after=40), {"livenessProbe": http_probe()})
    advice = str(unpend("fix", "-A", "--from", dump(ready_node(), *objects, *events), "-o", "json").pods["p"]["advice"])
    assert "listens on that port" in advice
    assert "startup probe" not in advice
