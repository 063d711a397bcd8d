"""Re-exports the reader of the input of `check`, which is defined in `sources`."""

from unpend.sources.manifests.check_input import read_input_files

__all__ = ["read_input_files"]
