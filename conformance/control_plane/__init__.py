"""Runs real Kubernetes programs on loopback, and talks to them.

Start with `plane.py`, which runs etcd and kube-apiserver. `kubelet.py` stands in for the machines, and `testbed.py`
puts both together into a cluster that can be saved and restored.
"""
