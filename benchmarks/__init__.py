"""Times whole unpend commands, each as a ratio to a baseline from the same run.

Start with `__main__.py`, which lists the parts. `big_cluster.py` writes the dumps that they time, and
`hard_clusters.py` writes others that are timed only on request.
"""
