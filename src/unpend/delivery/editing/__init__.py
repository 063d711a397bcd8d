"""Edits a user's YAML, JSON and Terraform files, and leaves their comments and layout as they are.

An edit replaces as little text as it can. The result is then read again, and is refused unless exactly the intended
values changed. Nothing here writes to disk. Start at `yaml_edit` for YAML and JSON, and at `hcl_edit` for Terraform.
Each has a `_splices` module that changes the text. `diffs` shows the result.
"""
