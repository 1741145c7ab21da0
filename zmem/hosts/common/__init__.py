"""What the modules of several hosts share."""
