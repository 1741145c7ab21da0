"""What zmem does in a session, for any host. `handling.handle` takes an event and returns the response."""
