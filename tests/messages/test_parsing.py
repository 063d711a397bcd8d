"""A message of the scheduler, an autoscaler or the kubelet is parsed into its reasons."""

import pytest

from unpend.messages.parsing import parse_message, parse_single_reason


@pytest.mark.parametrize(
    ("text", "total_nodes", "counts_by_code"),
    [
        pytest.param(
            "0/12 nodes are available: 10 Insufficient nvidia.com/gpu, 2 Too many pods. no new claims to "
            "deallocate, preemption: 0/12 nodes are available: 12 No preemption victims found for incoming pod.",
            12,
            {"insufficient:nvidia.com/gpu": 10, "insufficient:pods": 2},
            id="what follows the reasons is not counted",
        ),
        pytest.param(
            "0/3 nodes are available: 1 node(s) had taint {a: b}, that the pod didn't tolerate, "
            "2 node(s) had untolerated taint {c.d/e: }.",
            3,
            {"taint": 3},
            id="the old and the new wording of a taint",
        ),
        pytest.param(
            '0/2 nodes are available: persistentvolumeclaim "x" not found. not found',
            2,
            {"volume-claim-missing": 2},
            id="a reason without a count holds for every node",
        ),
        pytest.param(
            "0/2 nodes are available: 1 node(s) didn't match pod topology spread constraints, "
            "1 node(s) didn't match pod topology spread constraints (missing required label).",
            2,
            {"topology-spread": 1, "topology-spread-missing-label": 1},
            id="a reason that starts like another",
        ),
        pytest.param(
            "0/2 nodes are available: preemption: 0/2 nodes are available: 2 Preemption is not helpful.",
            2,
            {},
            id="no reason but preemption's",
        ),
        pytest.param(
            "0/5 nodes are available: 5 too hot, for now.", 5, {"other": 5}, id="an unknown reason with a comma"
        ),
    ],
)
def test_a_schedulers_message_gives_its_counts(text, total_nodes, counts_by_code):
    message = parse_message(text)
    assert message.source == "scheduler"
    assert message.total_nodes == total_nodes
    assert message.counts_by_code == counts_by_code
    assert message.cut_off is False


def test_a_reason_that_was_cut_off_is_not_guessed():
    message = parse_message("0/9 nodes are available: 4 Insufficient cpu, 5 Insufficient mem ...")
    assert (message.counts_by_code, message.cut_off) == ({"insufficient:cpu": 4}, True)


def test_the_autoscalers_reasons_are_read_like_the_schedulers():
    message = parse_message("pod didn't trigger scale-up: 2 max node group size reached, 1 Insufficient memory")
    assert (message.source, message.counts_by_code) == ("cluster-autoscaler", {"max-size": 2, "insufficient:memory": 1})


def test_the_cause_inside_a_wrapper_wins():
    reason = parse_single_reason('MountVolume.SetUp failed for volume "tls" : secret "web-tls" not found')
    assert (reason.topic, reason.facts) == ("missing-object", {"kind": "secret", "name": "web-tls"})


def test_other_text_is_no_message():
    assert parse_message("Started container app") is None
