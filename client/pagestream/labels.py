"""Groups the labels of blocks."""

FIGURES = frozenset({"image", "figure", "chart", "seal", "formula"})
# Running heads and page numbers.
MARGINS = frozenset({"header", "footer", "page_number"})
