"""Holds the simulation of admission plugins against a real API server that has them."""
