"""What Kubernetes would do next: the controllers, the API server, the scheduler and the kubelet, played in memory.

The simulator has three parts. Read them in this order.

- A **state** (`state.py`) is one workload at one moment: the cluster, the pods that wait for a node, those that have
  yet to be created, and the old ones that have yet to go. `controllers/` builds the first state for each kind.
- A **step** (`steps.py`) is something that may happen next, such as "this pod lands on one of these nodes". Every rule
  is there once, or in `reconciliation.py`, `volumes.py` or `admission/`. `steps.py` opens with a worked example.
- A **search** only chooses among the steps, since nobody can know which node the scheduler will pick. `explore.py`
  tries every order for one workload, so that a fix does not depend on luck. `sample.py` tries one order for many
  workloads, and `check` and `whatif` run it several times.

What is wanted of a result is no rule, and belongs to the caller. For example, preemption may evict any pod of lower
priority, and it is `explore` that refuses a fix whose victims would not come back.

`fix` comes in through `changes.simulate_changes`, and the forecasts through `sample.sample`.
"""
