"""Writes the searchable PDF and PDF/A, from the pages as they were sent."""
