"""Presents all of a tenant's sessions as documents, which can be listed, named and deleted."""
