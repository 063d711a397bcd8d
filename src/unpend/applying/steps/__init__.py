"""The steps of a fix in the cluster, with a class for each action that a change can have.

`step.py` says what all steps have in common. All the code that deletes an object is in `deleting.py`.
"""
