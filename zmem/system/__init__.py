"""The machine: configuration, files, locks, the log, HTTP, processes and git."""
