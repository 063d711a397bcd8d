"""Fixtures that run `unpend fix` on some objects, of which the stuck workload is named `p`."""

import pytest


@pytest.fixture
def entry(unpend, dump):
    """Returns the workload's first entry in the JSON report, with all its fixes."""

    def find_entry(*objects):
        ran = unpend("fix", "--from", dump(*objects), "--kube-version", "1.34.3", "-o", "json")
        assert ran.code == 1, ran.err
        return next(reported for reported in ran.report["pods"] if reported["name"].partition("-")[0] == "p")

    return find_entry


@pytest.fixture
def titles(entry):
    """Returns the titles of the workload's fixes, best first."""
    return lambda *objects: [fix["title"] for fix in entry(*objects)["fixes"]]
