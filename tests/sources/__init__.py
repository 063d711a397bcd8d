"""Tests of the readers. Start with test_dumps.py, or with api/ for a live cluster."""
