"""Tests of node pools and autoscalers, through the command line."""
