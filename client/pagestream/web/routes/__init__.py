"""Defines the routes of the HTTP API."""
