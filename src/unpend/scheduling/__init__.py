"""A simulation of kube-scheduler: which nodes would take a pod, and what keeps it off the others.

Start at `scheduler.py`. `Scheduler.schedule(pod, cluster)` returns a `ScheduleResult`. It changes nothing and reads
nothing but its arguments, so the same call serves the real cluster and any changed copy of it. Scoring is not
simulated: the result has every feasible node, and not the one that the scheduler would prefer.

A set of nodes is an integer, a `NodeSet`, in which bit i stands for the i-th node by name. Added nodes come last. The
cluster keeps such a set for each label value, taint list and topology domain, and keeps the nodes sorted by each free
resource. So a filter checks all nodes in a few operations: `nodes.all & ~nodes.named(name)` is every node but one.
A lone node is given by its position, and `1 << position` is the set that holds only that node.

Each filter is a module in `filters`, and `filter_registry.py` lists them. The real scheduler stops at a node's first
failure. Here every filter runs on every node, so that a user learns all that is in the way. "First failure only" is
applied afterwards, to write the scheduler's message and to decide where it would try preemption.

A failure is a set of nodes and a `Blocker`, which is data and keeps its numbers. `scheduler_message.py` gives a blocker
the scheduler's words, and `diagnosis` gives it ours. A rule that cannot be checked, for lack of data or because it is
not simulated, fails with the blocker `UncheckedRule`. Such a node is neither feasible nor ruled out.

Preemption and nominated pods have no rules of their own. They run the same filters again under a `FilterScenario`, in
which each node has lost or gained pods of its own. So each rule exists once. Where Kubernetes versions differ, a rule
asks a named property of `KubeVersion`.
"""
