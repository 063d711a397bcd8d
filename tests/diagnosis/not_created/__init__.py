"""Tests of the findings for workloads whose pods do not exist."""
