"""Reading what hosts record of their sessions."""
