"""Converts between Pagestream's results and the shapes of Mistral's OCR API."""
