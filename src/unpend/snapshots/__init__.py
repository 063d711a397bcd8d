"""Saves a cluster, less what may be secret."""
