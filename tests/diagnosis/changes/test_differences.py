"""Comparing two templates, and wording what differs."""

import pytest

from tests.support.builders import container
from unpend.diagnosis.changes.differences import compare_templates
from unpend.diagnosis.changes.phrases import describe_difference
from unpend.diagnosis.changes.suspects import list_suspects_for_codes, select_obstacles


def template(*containers, **spec):
    return {"spec": {"containers": list(containers), **spec}}


def app(**fields):
    return template(container(**fields))


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def from_secret(name):
    return [{"name": "DB", "valueFrom": {"secretKeyRef": {"name": name, "key": "url"}}}]


def limited(limit, **requests):
    return app(resources={"limits": {"memory": limit}, "requests": requests})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (app(requests={"cpu": "1", "memory": "1Gi"}), app(requests={"cpu": "1000m", "memory": "1024Mi"})),
        (app(env=variables(A="1", B="2")), app(env=variables(B="2", A="1"))),
        (template(container("a"), container("b")), template(container("b"), container("a"))),
        (template(container(), securityContext={}, volumes=[]), app()),
    ],
)
def test_the_same_meaning_is_no_difference(before, after):
    assert compare_templates(before, after) == []


@pytest.mark.parametrize(
    ("before", "after", "clause"),
    [
        (app(image="r:5000/a:1"), app(image="r:5000/a:2"), "changed the image from a:1 to a:2"),
        (app(image="r:5000/a:1.9"), app(image="r:5000/a:2.0"), "changed the image from 1.9 to 2.0"),
        (app(image="r:5000/a"), app(image="r:5000/b"), "changed the image from r:5000/a to r:5000/b"),
        (app(), limited("1Gi"), "set the memory limit to 1Gi"),
        (app(requests={"cpu": "1"}), app(), "removed the CPU request, which was 1"),
        (app(env=variables(A="1")), app(env=variables(B="2", A="1")), "added variable B"),
        (app(env=variables(A="1")), app(env=variables(A="2")), "changed variable A from 1 to 2"),
        (app(env=from_secret("a")), app(env=from_secret("b")), "changed the Secret of variable DB from a to b"),
        (app(args=["-v"]), app(args=["-q"]), "changed the arguments"),
        (app(), template(container(), nodeSelector={"a.b/c": "d"}), "set the node selector a.b/c to d"),
        (template(container(), tolerations=[{"key": "gpu"}]), app(), "removed the toleration of gpu"),
        (app(), template(container("proxy"), container()), "added container proxy"),
        (app(), app(securityContext={"runAsNonRoot": True}), "set securityContext.runAsNonRoot to true"),
        (
            app(readinessProbe={"httpGet": {"port": 80}}),
            app(readinessProbe={"httpGet": {"port": 81}}),
            "changed the port of the readiness probe from 80 to 81",
        ),
    ],
)
def test_a_difference_is_told_in_plain_words(before, after, clause):
    [difference] = compare_templates(before, after)
    assert describe_difference(difference, names_container=False) == clause


@pytest.mark.parametrize(
    ("code", "before", "after", "is_obstacle"),
    [
        ("insufficient:memory", app(requests={"memory": "1Gi"}), app(requests={"memory": "2Gi"}), True),
        ("insufficient:memory", app(requests={"memory": "2Gi"}), app(requests={"memory": "1Gi"}), False),
        ("insufficient:cpu", app(requests={"memory": "1Gi"}), app(requests={"memory": "2Gi"}), False),
        ("insufficient:memory", limited("1Gi"), limited("2Gi"), True),
        ("insufficient:memory", limited("1Gi", memory="1Gi"), limited("2Gi", memory="1Gi"), False),
        ("out-of-memory", limited("2Gi"), limited("1Gi"), True),
        ("out-of-memory", limited("1Gi"), limited("2Gi"), False),
        ("image-not-found", app(), app(env=variables(A="1")), False),
        ("config-missing", app(), app(env=from_secret("a")), True),
    ],
)
def test_only_a_change_that_can_bring_a_cause_about_is_its_obstacle(code, before, after, is_obstacle):
    assert bool(select_obstacles(compare_templates(before, after), list_suspects_for_codes([code]))) == is_obstacle
