"""Decides what a report says to a person, and in which order. Read `elements.py` first, and then `why.py`.

Each command has a module with a function `build_page(result)`. The other modules hold what several pages share. A page
knows no format: whatever is added here reaches the terminal, Markdown and HTML alike.
"""
