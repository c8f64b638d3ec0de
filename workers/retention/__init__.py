"""Retention: plans, legal holds, pruning, deletion and erasure."""
