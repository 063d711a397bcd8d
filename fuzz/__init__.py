"""Seeded fuzzing of all that reads input."""
