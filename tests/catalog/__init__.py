"""Tests of the facts about machine types and kubelet reservations."""
