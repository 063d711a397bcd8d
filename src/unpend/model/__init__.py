"""Kubernetes objects, typed and indexed. Only the fields that unpend uses are declared."""
