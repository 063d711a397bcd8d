"""Turns the result of a command into the output that the user asked for. Start at `output.py`.

A result (`results/`) takes one of two ways. For JSON and YAML, `documents/` builds the structs of `contract.py`. For
people, `pages/` builds one `Page`, which `render/` writes as text, Markdown or HTML.
"""
