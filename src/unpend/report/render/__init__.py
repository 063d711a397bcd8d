"""Writes a `Page` as text for a terminal, as Markdown or as HTML. Start at `text.py`.

A renderer knows only the elements in `pages/elements.py`, and nothing of commands, findings or results. It escapes the
text, and decides how much of a long page to show.
"""
