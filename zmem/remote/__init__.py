"""Using a zmem server from another machine."""
