"""The one table of what kubelets, controllers and autoscalers say, with what each message means and what to do.

`why` and `decode` both explain a message from its row here. To teach unpend a message, add a `Signature` to the file
for its stage of a pod's life: `not_created.py`, `waiting.py`, `starting.py` or `refused.py`. The tests try the sample
of every row. docs/development/contributing.md has a whole example.
"""
