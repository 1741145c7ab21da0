"""Proposing memories, and reviewing the proposals."""
