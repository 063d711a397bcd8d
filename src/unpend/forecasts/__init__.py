"""What would happen: to workloads that are applied, and to pods whose nodes are drained, removed or tainted."""
