import re
import unicodedata

from rapidfuzz.distance import Levenshtein


def _plain(text):
    """Without Markdown's marks, and with one kind of space."""
    text = re.sub(r"^#+ |^\|[ |-]+\|$|\\(?=\W)|\|", "", text, flags=re.MULTILINE)
    return " ".join(unicodedata.normalize("NFKC", text).split())


def edit_distance(text, truth):
    """Levenshtein distance over the longer length."""
    return Levenshtein.normalized_distance(_plain(text), _plain(truth))
