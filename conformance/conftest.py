"""A skipped test fails the run: a check that did not happen must not look like one that passed."""

import pytest


def _fail_if_skipped(report):
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"{report.nodeid} was skipped, which the conformance suite forbids: {report.longrepr}"
        vars(report).pop("wasxfail", None)  # pytest leaves a failure with this mark out of its exit code
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
