"""A run's rows on their way: read, map, match, write."""
