"""Tests of the scheduler's rules. Most ask the command line about a small cluster with a pod named `p`."""
