"""Finds the lines of text in a page's ink, and recognises them."""
