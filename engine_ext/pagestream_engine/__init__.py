"""Engines turn windows of page images into text. `protocol` is what the server sees of them."""
