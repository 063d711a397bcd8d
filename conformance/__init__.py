"""Checks unpend against real Kubernetes control planes."""
