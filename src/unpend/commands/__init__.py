"""Each module puts one command's question to a source, and returns the report."""
