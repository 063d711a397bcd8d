"""Node pools: which there are, what a new node of each would be like, and who would add it.

Start with `node_pools.py`, which joins the user's definitions, the autoscalers' records and the nodes' labels into one
list of pools. `node_sizes.py` and `node_templates.py` build the node that a pool would add. Karpenter has no fixed
template, so `karpenter_choice.py` picks a node for each pod. `from_definitions.py` builds a whole cluster from
definitions that have not been applied yet.

Nothing here reads a file. The readers in `sources/pools` deliver the definitions as `PoolSpec`s.
"""
