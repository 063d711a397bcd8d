"""One module for each of kube-scheduler's filter plugins, under its upstream name. Read `taint_toleration.py` first.

A filter module provides one function:

    def prepare(pod: Pod, context: FilterContext) -> PreparedFilter

It runs once for a pod, and does all the work that can be done in advance. Each part of its result is optional:

- `static_failures` are those in which no other pod has a part, as with a taint.
- `find_dynamic_failures(scenario)` gives those that depend on other pods. Preemption calls it once for each pod that it
  might evict, so it should look only at what the scenario changes.
- `prefilter_blockers` stop the pod whatever the node, as a missing claim does.
- `candidate_nodes` are the only nodes that the scheduler goes on to filter.

A failure holds its nodes as a `NodeSet`. Ask the index in `cluster/node_sets.py` for that set, and do not loop over the
nodes. These are the nodes whose label has some value:

    context.cluster.nodes.by_label(key).domains.get(value, 0)

A filter reports all its failures, in the order in which the scheduler would meet them. A failure may hold no nodes, or
nodes outside the scenario, as the runner trims it. What cannot be checked must fail with an `UncheckedRule`, and never
pass. No filter imports another: what two of them share goes into a module of `scheduling`.

docs/development/contributing.md lists the steps for adding a filter.
"""
