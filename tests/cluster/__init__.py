"""Tests of the indexed cluster, and of its changed copies."""
