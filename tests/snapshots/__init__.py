"""Tests of `unpend snapshot`, and of reading a snapshot back."""
