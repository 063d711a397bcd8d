"""Reads the node pools of a kube-hetzner configuration from its Terraform text.

kube-hetzner is a Terraform module that builds a k3s cluster from three lists of pools. The labels, taints and
reservations that it adds differ between its releases, and `release_facts` records how. If the files leave the release
open, the pools are built once for each that is possible. Start at `definitions`, and go on to `pool_builder`.
"""
