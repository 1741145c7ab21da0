"""Files in a repository that the store follows."""
