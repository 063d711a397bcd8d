"""Reads what Kubernetes components write in events, statuses and logs.

Start with `parsing.py`, which turns one message into a `ParsedMessage`. kube-scheduler, cluster-autoscaler and
Karpenter write lists of reasons, and each has a parser of its own. `signatures/` is the one table of kubelet,
controller and autoscaler messages, from which both `why` and `decode` explain them. `paste/` finds the messages in
text that someone pasted, and `decode/` explains them without a cluster.
"""
