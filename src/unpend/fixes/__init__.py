"""Searches for changes that let a workload run, and tries each in simulation."""
