"""Draws seeded clusters in which a workload gets stuck for reasons that people meet.

Start with `causes.py`, which lists the causes, and `cluster.py`, which puts them in a cluster. The order of the draws
is part of what a seed means, so adding or moving one changes every cluster.
"""
