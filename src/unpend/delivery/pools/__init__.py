"""Delivers a change of a node pool: as a diff of the file that defines it, or else in words.

Start at `deliver`, which picks a module by the pool's origin: `hetzner`, `terraform`, `eksctl` or `karpenter`. Each
returns `PoolInstructions`, with the edits, the commands that apply them, and their side effects. The first three leave
the edit itself to an `_edit` module of the same name.
"""
