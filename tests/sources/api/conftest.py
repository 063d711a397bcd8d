"""Fixtures for the tests of the API client."""

import pytest

from tests.support.fake_api import FakeApi


@pytest.fixture
def server():
    with FakeApi() as fake_api:
        yield fake_api
