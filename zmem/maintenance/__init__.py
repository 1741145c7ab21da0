"""Keeping a store safe and tidy, and moving memories in and out."""
