"""Programs that keep generated files of the repository current. The Makefile runs them."""
