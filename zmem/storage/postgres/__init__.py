"""The same storage on PostgreSQL with pgvector. Only SQL that differs is overridden. It needs the `postgres` extra."""
