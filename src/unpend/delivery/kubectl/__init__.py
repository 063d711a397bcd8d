"""Delivers a fix as kubectl commands.

This is the plain way, and the other folders use it for whatever part of a fix they cannot carry. Start at `deliver`,
which also warns of a manager that would undo the change. `command_lines` writes the command for each kind of change.
`recreation` writes the longest of them, and `server_fields` tells it and `--apply` what a recreated object must lose.
"""
