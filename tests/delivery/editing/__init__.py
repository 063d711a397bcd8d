"""Tests of the edits of a user's YAML and JSON files."""
