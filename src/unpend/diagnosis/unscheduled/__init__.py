"""Pods that have no node.

`unscheduled_pods.py` turns the scheduler's result into a finding, and `summaries.py` words its cause. `autoscaling.py`
then adds whether a new node would help. `gated.py` is for the pods that the scheduler does not look at.
"""
