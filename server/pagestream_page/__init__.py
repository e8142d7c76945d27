"""Reads one page of a file, synchronously and with no server. `read.read_page` is the door."""
