"""Decisions and lessons as Markdown files in a repository. The files are the truth, and the store indexes them."""
