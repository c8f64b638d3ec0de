"""Ways in, and the stand-in CRMs."""
