"""Refuses other web sites, other users, stale tabs, unknown tokens and large bodies."""
