"""Runs unpend's live commands, and the commands that it prints, with the real API server, kubectl and helm."""
