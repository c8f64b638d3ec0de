"""Routes translate and delegate: commands are in `workers`, views in `projections`."""
