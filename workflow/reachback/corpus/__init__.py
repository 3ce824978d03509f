"""Fetching and encoding text."""
