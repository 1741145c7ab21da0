"""The surface that hosts call: a payload in, one line of JSON out."""
