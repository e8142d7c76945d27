"""Runs the page library's jobs in a pool of worker processes."""
