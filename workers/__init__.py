"""The run pipeline, its sources and targets, and upkeep."""
