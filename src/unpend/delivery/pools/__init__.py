"""A change of a pool, as a diff of the file that defines it."""
