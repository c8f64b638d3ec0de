"""Views read off the fold."""
