"""What is known of each provider's machine types. docs/machines.md gives the sources.

Each module has `find(name)` for a name in lower case, `family(name)`, and `on_sale(location, like)`: the names of a
general set of types, and of the other sizes of the type `like`.
"""
