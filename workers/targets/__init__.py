"""One connector for each kind of target."""
