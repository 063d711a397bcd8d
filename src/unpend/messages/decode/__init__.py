"""Explains pasted messages without a cluster: what they prove, and what they only suggest.

Start with `pod_messages.py`, which puts the messages about one pod together and picks the one to explain. It hands that
message to the module for its source, such as `kube_scheduler.py` or `autoscalers.py`, and gets an `Explanation` back.
`meanings.py` has the plain words for each reason, and `node_counts.py` works out what the scheduler's counts prove.
"""
