"""Compares a model's reading of a page with a second one, from a recogniser or a text layer."""
