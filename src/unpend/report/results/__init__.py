"""What each command has found out, as frozen values with no form yet. `commands` builds them."""
