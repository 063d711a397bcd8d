"""Says why a Kubernetes pod is not running. The names here are the whole public API."""

__version__ = "0.1.0"
