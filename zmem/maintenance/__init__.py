"""Keeping a store safe and tidy: backups, purges, merges and scheduled work."""
