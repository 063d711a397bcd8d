"""Kubernetes' objects as typed values, and the rules that need no cluster to apply.

Start at `meta.py`, which has what all objects share, and then at `objects`, which has the kinds. Beside them are
quantities, selectors, a pod's requests, the differences between Kubernetes versions, and JSON patches. Nothing here
reads a file or the network.
"""
