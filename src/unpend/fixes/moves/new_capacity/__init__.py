"""The moves that add nodes or change a pool. Start with `pools.py`."""
