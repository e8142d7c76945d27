"""Implements the pipeline engine, which has the workers read pages with the page library."""
