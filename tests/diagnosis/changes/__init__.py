"""Tests of what a revision changed."""
