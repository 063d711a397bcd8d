"""Seeded clusters in which a workload gets stuck for reasons that people meet."""
