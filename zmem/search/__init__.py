"""Pure rules for reading text, ranking and gating, and the one pipeline over them."""
