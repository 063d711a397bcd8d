"""Readers of the files that define node pools."""
