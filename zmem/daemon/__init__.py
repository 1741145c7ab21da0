"""The background process that keeps the model warm, and its client."""
