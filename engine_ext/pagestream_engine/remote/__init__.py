"""Reads pages with a model on an OpenAI-compatible server."""
