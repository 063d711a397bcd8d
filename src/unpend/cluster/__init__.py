"""A cluster's objects, indexed so that questions about thousands of nodes are cheap.

A source delivers an `Inventory`: the objects, and the kinds that it could not read. `Cluster` indexes it, and is the
place to start reading. A cluster never changes. The simulator tries a change on a copy that shares the indexes of its
base and corrects their answers, so a copy costs about as much as the change is large.

Two habits run through all the code above this package. A node is known by its position in `Cluster.nodes`, and a set
of nodes is an integer with one bit for each position (`node_sets.py`).
"""
