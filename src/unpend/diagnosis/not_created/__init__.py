"""Workloads whose pods do not exist, because a quota, an admission rule or a queue keeps them back."""
