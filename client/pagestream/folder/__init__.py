"""Takes pages from a folder that a scanner writes to. See docs/scanning.md."""
