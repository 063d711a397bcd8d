"""The real controllers and scheduler judge `check` and `whatif`."""
