"""What outlives the process: a SQL database for sessions and events, and blobs for files."""
