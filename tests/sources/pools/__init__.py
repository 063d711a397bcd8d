"""Tests of the readers of the files that define node pools."""
