"""Prepares a page's image: it tells ink from paper, and turns the page upright."""
