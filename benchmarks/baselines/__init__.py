"""What Rowledger is compared with. None of these imports any of its code."""
