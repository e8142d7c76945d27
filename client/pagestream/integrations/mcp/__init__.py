"""Serves agents over the Model Context Protocol, for `pagestream mcp`."""
