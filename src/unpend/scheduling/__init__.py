"""The scheduler's rules. Pure: a pod and a cluster give blockers."""
