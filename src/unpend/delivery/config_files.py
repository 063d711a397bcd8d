"""Re-exports `ConfigFiles`, which is defined in `sources`."""

from unpend.sources.config_files import ConfigFiles

__all__ = ["ConfigFiles"]
