"""Values and pure rules. Nothing here reads or writes the user's data."""
