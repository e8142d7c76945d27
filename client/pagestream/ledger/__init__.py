"""Makes one table of the fields of many documents, and writes it as xlsx, CSV or JSON."""
