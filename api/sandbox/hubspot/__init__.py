"""HubSpot: version 3 of the objects API, and version 4 of associations."""
