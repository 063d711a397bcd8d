"""Turns a fix into commands and edits for the place where the user configures things.

A change made straight to the cluster is undone by whatever keeps the object as it is: Helm, Argo CD, an operator.
Start at `dispatch`, which asks `managers` who that is, and picks a folder: `kubectl`, `helm`, `manifests`, `gitops`
or `operators`. `pools` delivers the part of a fix that changes a node pool, and `unapplied` a fix for the input of
`check`. Each takes a `Proposal` and returns a copy with its commands, values or diff. Nothing here writes to the
cluster or to the user's files: that is for `applying`.
"""
