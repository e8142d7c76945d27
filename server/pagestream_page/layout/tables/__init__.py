"""Finds tables, and their columns, rows and cells, from words and ruling lines alone."""
