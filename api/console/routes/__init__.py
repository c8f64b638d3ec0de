"""The console's pages and actions. Each translates and delegates."""
