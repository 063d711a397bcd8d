"""Every row of the table is tried with its own sample, and `why` and `decode` both explain from it."""

import pytest

from tests.support.builders import clock, event, node, pod, workload
from unpend.messages.parsing import parse_single_reason
from unpend.messages.signatures.table import SIGNATURES


def for_each(signatures):
    return pytest.mark.parametrize("signature", list(signatures), ids=lambda signature: signature.topic)


def build_cluster_that_reports(signature):
    """Puts the sample where Kubernetes would: in an event of the workload or the pod, or in a failed pod's status."""
    if signature.verdict == "not-created":
        return [*workload("Job", pending=0), event("FailedCreate", signature.sample, about=("Job", "p"))]
    if signature.verdict == "starting":
        return [pod(on="a", status={"phase": "Pending"}), event("Failed", signature.sample)]
    return [pod(on="a", status={"phase": "Failed", "message": signature.sample})]


@for_each(SIGNATURES)
def test_a_sample_is_recognized_by_its_own_row(signature):
    assert parse_single_reason(signature.sample).signature is signature


@for_each(signature for signature in SIGNATURES if signature.meaning)
def test_decode_gives_the_meaning_and_the_advice(unpend, signature):
    meaning = parse_single_reason(signature.sample).explain()
    [explanation] = unpend("decode", signature.sample, "-o", "json").report["explanations"]
    assert explanation["summary"].endswith(f": {meaning.clause}.")
    assert explanation["advice"] == ([meaning.advice] if meaning.advice else [])


# The other two rows are of a table row and of a deleted pod, which tests/diagnosis/starting covers.
@for_each(
    signature for signature in SIGNATURES if signature.verdict and signature.topic not in ("listed", "taint-eviction")
)
def test_why_gives_the_same_meaning_and_advice(ask, signature):
    meaning = parse_single_reason(signature.sample).explain(in_namespace="in namespace shop")
    entry = ask(node("a"), clock(30), *build_cluster_that_reports(signature))
    assert entry["verdict"] == signature.verdict
    assert entry["summary"].endswith(f" {meaning.clause}.")
    assert not meaning.advice or meaning.advice in entry["advice"]


def test_decode_knows_what_to_do_about_a_rate_limit(unpend):
    ran = unpend("decode", 'Failed to pull image "web:2": 429 Too Many Requests')
    assert "The registry limits pulls: log in with an imagePullSecret, or use a mirror." in ran.out
