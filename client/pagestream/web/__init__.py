"""Serves the HTTP API and the browser app, as a client of the gRPC API. See docs/web.md."""
