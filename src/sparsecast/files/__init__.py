"""Arrays to and from disk."""
