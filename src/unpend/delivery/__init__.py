"""Turns a fix into commands and edits for the place where the user configures things."""
