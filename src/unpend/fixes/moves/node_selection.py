"""The names of `tolerations.py` that `agents` imports from here."""

from unpend.fixes.moves.tolerations import SYSTEM_NODE_TAINT_KEYS, build_toleration_patch, is_node_health_blocker

__all__ = ["SYSTEM_NODE_TAINT_KEYS", "build_toleration_patch", "is_node_health_blocker"]
