"""Talks to a live cluster's API server, with the kubeconfig, credentials and proxy that kubectl would use.

Start with `connection.py`, which turns kubectl's flags into an `ApiClient`, and `cluster_reader.py`, which uses that
client to read an `Inventory`. Beneath them, `paged_lists.py` reads one list, `client.py` retries requests and renews
credentials, and `transport.py` sends one request. No error from this package may quote a token, a key or a password.
"""
