"""Finds a document's fields, each with its print, and checks them. Nothing here does I/O."""
