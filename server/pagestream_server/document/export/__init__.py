"""Writes a document out in each export format."""
