"""Refuses other web sites, other users, unknown tokens and large bodies, before a body is read."""
