"""All SQL and every file that holds memories."""
