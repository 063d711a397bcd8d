"""The report says when the scheduler's recorded message disagrees with the simulation."""

import pytest

from tests.support.builders import event, node, pod, taint, unschedulable_status

SHORT_OF_CPU = "0/1 nodes are available: 1 Insufficient cpu."


@pytest.mark.parametrize(
    ("message", "explanation"),
    [
        (SHORT_OF_CPU, "may be stale"),
        (SHORT_OF_CPU, "holds pods of namespace shop only"),
        ("0/3 nodes are available: 3 node(s) had untolerated taint(s).", "It counted 3 nodes, and there are 1 here"),
        ("0/1 nodes are available: 1 no licence seats.", 'No default filter writes "no licence seats"'),
        ('running PreBind plugin "X": timed out', "--scheduler-config"),
    ],
)
def test_a_disagreement_is_told_with_what_may_explain_it(unpend, dump, message, explanation):
    result = unpend(
        "--from", dump(node("a", taints=[taint("t")]), pod(status=unschedulable_status(message))), "-o", "json"
    )
    entry = result.pods["p"]
    assert "untolerated taint(s)" in entry["schedulerMessage"]
    assert any(explanation in advice for advice in entry["advice"])
    assert "disagrees with the simulation for shop/p" in result.err


@pytest.mark.parametrize(
    "objects",
    [
        pytest.param(
            [pod(status=unschedulable_status("0/1 nodes are available: 1 node(s) had taint {t: }, that it."))],
            id="old words",
        ),
        pytest.param(
            [pod(), event("FailedScheduling", "0/1 nodes are available: 1 node(s) had unt ...")], id="cut off"
        ),
        pytest.param([pod(), event("FailedScheduling", "Failed to schedule pod, no instance type")], id="Karpenter's"),
    ],
)
def test_an_old_shortened_or_foreign_message_is_no_disagreement(ask, objects):
    advice = ask(node("a", taints=[taint("t")]), *objects)["advice"]
    assert [line for line in advice if not line.startswith("Karpenter says")] == []
