"""Reachback beside its peers: `python -m benchmarks --help`."""
