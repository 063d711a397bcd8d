"""Lets `python -m unpend` run the command line."""

from unpend.cli.main import main

main()
