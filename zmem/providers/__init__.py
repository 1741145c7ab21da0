"""Models that zmem calls."""
