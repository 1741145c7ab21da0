"""What happens in a session, for any host."""
