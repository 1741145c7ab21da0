"""Hooks: parse a host's payload, call, render its reply."""
