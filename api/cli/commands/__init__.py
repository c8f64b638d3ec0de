"""Every module here is imported for `--help`, so each imports what is heavy inside its commands."""
