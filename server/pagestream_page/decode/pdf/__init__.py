"""Reads PDFs through PyMuPDF: as page images, or as the words of their text layer."""
