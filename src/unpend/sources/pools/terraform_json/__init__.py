"""Reads the EKS, GKE and AKS pools in the output of `terraform show -json`, for a plan or a state.

Start at `show_output`. It has `resources` flatten the document, and then asks the `CloudReader` of `eks`, `gke` and
`aks` for their pools. They read every value through `block_values`, which withholds those that are sensitive or not
known until apply. A pool's address is its resource's address and type, followed by the name of the block that defines
it, if that is a nested one.
"""
