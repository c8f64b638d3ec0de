"""From a setup and rows of text to typed records."""
