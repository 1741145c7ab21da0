"""What is injected into a session."""
