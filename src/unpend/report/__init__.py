"""A report, and its forms: text, JSON and YAML."""
