"""`fix --apply`: the only code that writes to a cluster or to a user's files."""
