"""Fits Pagestream into other tools. Each module imports its tool's library, and only the SDK."""
