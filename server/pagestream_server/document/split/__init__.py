"""Divides a session's pages into documents, and finds what each is to be called."""
