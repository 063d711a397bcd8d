"""Reads saved clusters: the output of `kubectl get` or `cluster-info dump`, support bundles, must-gather, snapshots.

Start with `dump_reader.py`, which finds the files and merges them into one `Inventory`. `dump_file.py` parses one file,
and is where unpend spends most of its time on a large cluster. `unread_kinds.py` works out what a dump leaves out, so
that a kind that is missing from the dump is not taken to be missing from the cluster.
"""
