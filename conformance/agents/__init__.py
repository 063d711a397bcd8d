"""Compares `unpend coverage` with the real DaemonSet and taint eviction controllers.

`test_controllers.py` checks what unpend predicts, and `test_fixes.py` runs the commands that it prints.
"""
