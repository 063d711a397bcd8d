"""Operators and their custom resources: which kinds there are, how they report, and the format of a profile."""
