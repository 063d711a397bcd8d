"""Makes clusters from a seed, to reach every filter of the scheduler and its corners."""
