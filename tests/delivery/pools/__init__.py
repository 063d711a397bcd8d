"""Tests of the edits and instructions that change a node pool."""
