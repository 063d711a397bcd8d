"""The command line: flags in, exit code out. Start at `main.py`, and then read `why.py`.

Each command is a module with a click command named `command`. It imports the code that does the work only when it
runs, so that `--help` and completion start fast.
"""
