"""Reads dumps and live clusters into an inventory."""
