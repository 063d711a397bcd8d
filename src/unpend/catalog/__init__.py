"""Facts about products, which a cluster does not tell: machine types, kubelet reservations and managed platforms.

It also has the shapes in which node pools and operators are described, whatever they were read from. Start at
`pool_definitions.py`, whose types the other modules share, and then at `machine_catalog.py`.
"""
