"""What would happen: to workloads that are applied, and to pods whose nodes are drained, removed or tainted.

A forecast has three stages. First the question becomes a changed cluster and a `ReplicaGroup` for each workload:
`applied_objects.py` does that for `check`, and `node_disruption.py` for `whatif`. Then `forecast.py` runs the simulator
in several orders, and gives each workload its outcome. Last, `cluster_after.py` turns one run into an ordinary cluster,
so that `stranded.py` can explain it as `why` would. Start with `forecast.py`.
"""
