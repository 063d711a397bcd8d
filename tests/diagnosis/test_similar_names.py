import pytest

from unpend.diagnosis.typos import find_similar_name


@pytest.mark.parametrize(("written", "meant"), [("pya", "pay"), ("wbe", "web"), ("day", None), ("ap", None)])
def test_two_exchanged_letters_are_a_misspelling_even_in_a_short_name(written, meant):
    assert find_similar_name(written, ["pay", "web", "pa"]) == meant
