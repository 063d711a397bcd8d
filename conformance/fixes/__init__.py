"""Applies every fix that unpend lists to a real control plane, and sees whether the pods then run.

Start with `trial.py`, which takes one cluster from `generator` through all the steps. `staging.py` gets it stuck,
`applier.py` carries out a fix, and `outcome.py` and `forbidden.py` say what is wrong with the result.
"""
