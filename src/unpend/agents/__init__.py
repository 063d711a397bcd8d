"""Per-node agents: DaemonSets, and the pods that an operator makes for each node.

An agent can miss a node without any pod to show for it, so it is judged by the pod that it would make. Start at
`agent_types`, and then `coverage`, which tells for each node whether the agent gets onto it. A node that it misses is
a gap. `gap_fixes` searches for one change of the pod that closes all gaps. An operator is found and understood through
its profile (`operators`, `operator_config`), and `operator_fixes` turns such a change into one of its settings.
"""
