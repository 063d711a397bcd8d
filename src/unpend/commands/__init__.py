"""What each command does, between the command line and the report.

`loading.load` reads a cluster once, into a `ClusterView`. Each command is then a function from a view and a `Query` to
a result, which `report` turns into text or JSON. A view can be asked any number of questions. `why.py` is the
shortest path through the whole product: diagnose, search for fixes, and deliver them.

`fix_finder.py` joins the last two for every command, with `fix_delivery.py` and, for per-node agents, `agent_gaps.py`.
"""
