"""Keeping the notes in the store in step with the rule files and memory files that they were imported from."""
