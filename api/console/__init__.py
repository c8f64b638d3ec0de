"""The web console: pages over the same views and commands as the API."""
