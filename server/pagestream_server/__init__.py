"""Implements the Pagestream server.

CONTRIBUTING.md has the map of its packages.
"""
