"""Tests of quantities, selectors and versions."""
