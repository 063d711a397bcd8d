"""A recreated object fits a quota if it does so once the original's share is free."""

import pytest

from unpend.applying.quota_errors import fits_quota_after_delete


def format_refusal(requested_cpu):
    return f'pods "p" is forbidden: exceeded quota: q, requested: cpu={requested_cpu}, used: cpu=900m, limited: cpu=1'


@pytest.mark.parametrize(("replacement_cpu", "fits"), [("600m", True), ("1", False)])
def test_a_quota_is_credited_with_the_original(replacement_cpu, fits):
    assert fits_quota_after_delete(format_refusal(replacement_cpu), format_refusal("600m")) is fits


def test_an_original_whose_share_is_not_known_frees_nothing():
    assert fits_quota_after_delete(format_refusal("600m"), "") is False
