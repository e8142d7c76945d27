"""Writes a document for a word processor."""
