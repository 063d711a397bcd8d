"""Reads everything that unpend takes from outside: clusters, dumps, charts, manifests and configuration.

The objects of a cluster come from `api/` (a live cluster) or from `dumps/` (saved files), and both give an `Inventory`.
Start with `api/cluster_reader.py` or `dumps/dump_reader.py`. `helm/` reads releases and renders charts, `manifests/`
reads the user's manifest files, and `pools/` reads definitions of node pools, such as Terraform's and eksctl's.
`scheduler_config.py` and `operator_profiles.py` each read one kind of configuration file. Beneath them all, `formats/`
turns bytes into documents and API objects.
"""
