"""Files to page images, in worker processes."""
