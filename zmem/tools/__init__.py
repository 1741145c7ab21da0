"""What a model calls, over MCP or in Hermes."""
