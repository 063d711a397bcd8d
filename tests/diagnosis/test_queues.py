"""Pods and Jobs that Kueue holds back are gated."""

from tests.support.builders import api_object, node, pod

QUEUE_LABEL = {"kueue.x-k8s.io/queue-name": "team"}


def test_kueues_gate_is_named(ask):
    entry = ask(node("a"), pod(labels=QUEUE_LABEL, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]))
    assert (entry["verdict"], entry["blockers"][0]["code"], entry["schedulerMessage"]) == ("gated", "gate", None)
    assert entry["summary"] == (
        "Kueue has not admitted it from queue team: it has the scheduling gate kueue.x-k8s.io/admission."
    )


def test_a_suspended_job_is_gated_if_it_is_in_a_queue(ask):
    entry = ask(node("a"), api_object("Job", "p", "shop", {"labels": QUEUE_LABEL}, spec={"suspend": True}))
    assert entry["verdict"] == "gated"


def test_a_suspended_job_outside_a_queue_is_not_listed(ask):
    assert ask(node("a"), api_object("Job", "p", "shop", spec={"suspend": True})) is None
