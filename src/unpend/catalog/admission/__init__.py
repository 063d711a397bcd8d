"""What the API server and webhooks demand of an object, and what they write into it."""
