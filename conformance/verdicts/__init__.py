"""Compares unpend's verdict on each waiting pod with the real kube-scheduler's.

`generator` draws a cluster, `real_scheduler.py` and `unpend_answers.py` each give their verdicts on it, and
`comparison.py` sets them side by side. A disagreement is shrunk and saved by `disagreements.py`.
"""
