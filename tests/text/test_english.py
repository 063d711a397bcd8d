"""Amounts in sentences and in manifests."""

from unpend.text.english import format_amount, format_quantity


def test_a_large_amount_is_rounded_in_a_sentence_and_exact_in_a_manifest():
    amount = 409650 << 20
    assert format_amount("memory", amount, round_up=True) == "400.1Gi"
    assert format_amount("memory", amount) == "400Gi"
    assert format_amount("memory", 120000 << 20) == "120000Mi"
    assert format_quantity("memory", amount) == "409650Mi"
