"""Finding what is wrong with an installation, and changing nothing."""
