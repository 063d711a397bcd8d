"""Draws clusters from a seed, to reach every filter of the scheduler and its corner cases.

Start with `cluster.py`. Each other module draws the fields for one topic. The order of the draws is part of what a
seed means, so adding or moving one changes every cluster.
"""
