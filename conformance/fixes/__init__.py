"""Applies every fix that unpend lists to a real control plane, and sees whether the pods then run."""
