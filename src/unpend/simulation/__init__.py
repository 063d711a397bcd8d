"""From a workload to its pods, as the controllers and the API server make them."""
