"""Moving memories in and out of a store: imports, exports, migration and sync."""
