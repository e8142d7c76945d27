"""Lays out and writes the invisible text of the searchable PDF."""
