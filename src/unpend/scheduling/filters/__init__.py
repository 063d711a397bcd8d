"""One module for each of kube-scheduler's filter plugins, under its upstream name."""
