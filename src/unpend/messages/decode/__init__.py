"""Explains pasted messages with no cluster: what they prove, and what they only suggest."""
