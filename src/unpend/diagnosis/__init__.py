"""Says why a pod or a workload is not running.

`dispatch.py` finds what is not running, and is the place to start reading. It sends each pod or workload to the folder
for the stage at which it is stuck:

- `not_created/`: the API server refuses the pod.
- `unscheduled/`: it has no node.
- `starting/`: it has a node, but its containers do not start.
- `running/`: they start, and then fail or never become ready.
- `stalled/`: its node is lost, it does not finish terminating, or its controller has given up.

Each gives a `Finding`, a frozen value with the cause in words and the evidence as data. `named/` does the same for the
targets that make no pods themselves, such as a Service. `changes/` then adds what a revision changed, and `links/`
the root causes. `volumes/` and the modules beside `dispatch.py` are what the stages share. Fixes are not looked for
here.
"""
