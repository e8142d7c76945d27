"""Asks a model that another server hosts. The remote engine and the text model both do."""
