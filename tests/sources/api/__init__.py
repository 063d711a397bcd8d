"""Tests of the API client, against the fake server in tests/support/fake_api.py."""
