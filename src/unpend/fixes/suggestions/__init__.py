"""Changes for pods that start and then fail, such as more memory or a slower probe.

No simulation can tell whether a program will work, so these are *suggestions* and not fixes. What is checked is that
the changed pods are still admitted and placed. If they are not, the usual search adds the moves that it takes.

The diagnosis names the `Remedy`s that suit a failure. `propose.py` lists the function that turns each into moves. Such
a function yields alternatives, of which only the best that works is proposed.
"""
