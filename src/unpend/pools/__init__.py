"""Node pools: what a new node would be, and who would add it."""
