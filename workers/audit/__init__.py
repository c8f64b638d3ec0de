"""Audit: verifying, exporting and rebuilding."""
