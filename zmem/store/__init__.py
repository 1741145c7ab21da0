"""The `Store`, through which everything reads and writes memories."""
