"""Tests of `fix --apply`. conformance/commands/test_apply.py runs it against a real API server."""
