"""Builds the nodes and workloads that several comparisons put on a control plane, and makes their random choices."""
