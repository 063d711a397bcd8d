"""Per-node agents: DaemonSets, and the pods of operators that a profile describes."""
