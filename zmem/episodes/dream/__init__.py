"""Distilling episodes into candidates for review, with the LLM that the user has picked."""
