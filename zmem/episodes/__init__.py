"""Past sessions: their turns in append-only files, and an index that can be rebuilt from those."""
