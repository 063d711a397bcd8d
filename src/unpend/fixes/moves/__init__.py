"""The things that a fix can do, one module for each family."""
