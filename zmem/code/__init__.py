"""An index of a checkout's code. Scanning needs the `code` extra; searching does not."""
