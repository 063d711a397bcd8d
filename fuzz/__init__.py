"""Seeded fuzzing of all that reads input. Start with `targets.py`, which says what must hold for each kind of input."""
