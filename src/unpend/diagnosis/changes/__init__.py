"""What the revision of a stuck Deployment, StatefulSet or DaemonSet changed, against the last one that ran.

Start with `revision_changes.py`, which adds that to findings. `history.py` finds the revision that ran,
`differences.py` compares two templates, `suspects.py` says which differences can explain a cause, and `phrases.py`
words them. Rollbacks build on the same answers, so a report never blames one revision and goes back from another.
"""
