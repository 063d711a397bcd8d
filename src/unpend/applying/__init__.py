"""Carries out `fix --apply`. This is the only code that changes a cluster, or edits a user's files.

Start at `apply_command.py`, which chooses the fix and hands it to `to_files.py` or `to_cluster.py`. A fix in the
cluster is a series of `steps`, and each of their requests goes through `object_client.py`. Every write is entered in
the journal (`journal.py`), so that the user learns what was done, how to finish it and how to undo it, however the
command ends. `writes.py` decides when a write may be sent again.
"""
