"""The things that a fix can do, with one module for each family. Start with `move.py`, and then `host_ports.py`.

To add a move that removes a blocker:

1. Write a generator `suggest_...(stuck, group, blocker)` in the module of its family, or in a new one. It gets the
   stuck pod, a group of nodes that have the same blockers, and one of those blockers. It yields a `Move` for each way
   to remove that blocker, or nothing if no way is safe. `fixes/search.py` lists what a move must guarantee.
2. List the function under the blocker's kind in `_MOVES_BY_BLOCKER`, in `fixes/next_moves.py`.

The search then combines it with the moves for the nodes' other blockers, simulates it and ranks it. Its test goes in
the file of the same name under `tests/fixes/moves/`.

A move that answers no single blocker, such as raising a quota, takes a line in `next_moves.py` or `admission_moves.py`
in place of step 2. That line says when the move applies, and gives a `LowerBound` for it.

No move may do what docs/reference/fixes.md lists under "What a fix never does". `conformance/fixes/forbidden.py` checks
fixes against such rules. A move that changes a node, as those in `nodes.py` do, must also:

- Yield nothing unless `is_editable_node(node)`.
- Pass `opens_nodes=True` if it lets the pod onto a node that was closed to it.
- Neither set nor remove a label that a DaemonSet uses, which would bring its pod to the node or drive it away.

Choose an `Impact` first, since it outweighs risk and cost. A deferred move's `LowerBound` must not promise a worse one.
A move need not think of spot, GPU or control plane nodes: `fixes/placement_warnings.py` does.

Choose a cost by comparing the move with those that exist. No move for a blocker costs less than 0.5.

| Cost    | The move...                     | Examples                                                     |
|---------|---------------------------------|--------------------------------------------------------------|
| up to 1 | does what the author meant      | correct a misspelt selector; let the autoscaler add a node   |
| 2 to 4  | adjusts an amount or a detail   | lower a request; raise a quota; uncordon a node              |
| 4 to 6  | spends money, or disturbs pods  | add a node by hand; evict a pod; raise the priority          |
| 5 to 6  | gives up what the author wanted | make a rule a preference; drop a nodeSelector or a host port |
"""
