"""Per-node agents, judged by the real controllers."""
