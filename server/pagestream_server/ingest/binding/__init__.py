"""Binds pages, as they were sent, into a searchable PDF. It runs in a render process."""
