"""Opens a file, and gives each of its pages as an image or as a text layer."""
