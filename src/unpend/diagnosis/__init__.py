"""Says why a pod or a workload is not running.

`dispatch.py` finds what is not running, and is the place to start reading. It sends each pod to the folder for the
stage at which it is stuck: `not_created/` (the API server refuses the pod), `unscheduled/` (it has no node) or
`starting/` (it has a node, but does not run). Each gives a `Finding`, a frozen value with the cause in words and the
evidence as data. The modules beside `dispatch.py` are what the stages share. Fixes are not looked for here.
"""
