"""Pods that have a node and do not run: the kubelet refuses them, or cannot get them started.

`starting_pods.py` reads a pod's container statuses and events. What each message means is in `messages/signatures`.
"""
