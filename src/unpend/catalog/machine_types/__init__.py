"""What is known of each provider's machine types. docs/reference/pool-sources/machine-types.md gives the sources.

`MachineCatalog` asks each module three things, always with names in lower case:

- `find_machine_type(name)` returns the type, or None if it is not known. No size is guessed.
- `family_of(name)` returns what the names of related types have in common.
- `list_available_types(location, similar_to)` returns the names of a general set of types, and of the other sizes of
  the type `similar_to`. Some of those names may not exist, and the catalog drops them.
"""
