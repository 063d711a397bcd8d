"""Builds the JSON document of each result, from the structs in `report/contract.py`. Start at `why.py`.

Each command has a module with a function `build_document(result, max_nodes)`, which cuts each list of nodes to that
many. `common.py`, `pods.py` and `workloads.py` hold what several documents share.
"""
