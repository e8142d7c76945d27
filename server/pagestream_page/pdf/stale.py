"""Takes the words that were corrected or covered out of a PDF's titles, tags and comments."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pikepdf
from pikepdf import Dictionary, Name, Page, Pdf, Stream, String
from rapidfuzz.distance import Levenshtein

from pagestream_page.pdf.objects import entry, reachable, remove

_WORD = re.compile(r"\w+")
# A shorter word gives nothing away, and may stand anywhere by chance.
_MIN_LETTERS = 3
_GONE = "\N{HORIZONTAL ELLIPSIS}"
_SPELLING_KEYS = "/ActualText", "/Alt", "/E"
_TEXT_KEYS = (
    *_SPELLING_KEYS,
    "/Title",
    "/Author",
    "/Subject",
    "/Keywords",
    "/Contents",
    "/RC",
    "/TU",
)


def changes(old: str, new: str) -> dict[str, str]:
    """Return what stands in `new` for each word of `old` that differs, or else an ellipsis."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    found = {}
    for step in Levenshtein.editops(before, after):
        if step.tag != "insert" and len(before[step.src_pos]) >= _MIN_LETTERS:
            found[before[step.src_pos]] = after[step.dest_pos] if step.tag == "replace" else _GONE
    return found


def touching(words: Mapping[str, str], letters: str) -> dict[str, str]:
    """Return those of the changes whose old words begin or end among these letters."""
    return {
        old: new
        for old, new in words.items()
        if old[:_MIN_LETTERS] in letters or old[-_MIN_LETTERS:] in letters
    }


def still_absent(words: Mapping[str, str], texts: Iterable[str]) -> dict[str, str]:
    """Return those of the changes whose old words stand in none of the texts."""
    absent = dict(words)
    for text in texts if absent else ():
        folded = text.casefold()
        absent = {old: new for old, new in absent.items() if old.casefold() not in folded}
    return absent


def replace_words(pdf: Pdf, words: Mapping[str, str]) -> None:
    """Replace old words in all that describes the pages. What cannot be reworded is dropped."""

    def reworded(text: Any) -> str:
        return _WORD.sub(lambda word: words.get(word[0], word[0]), str(text))

    for holder in reachable(pdf.trailer):
        is_tag = "/S" in holder and "/P" in holder
        for key in (*_TEXT_KEYS, "/T") if is_tag else _TEXT_KEYS:
            text = holder.get(key)
            if isinstance(text, String) and reworded(text) != str(text):
                holder[key] = reworded(text)
        address = entry(holder, "/A", "/URI")
        if isinstance(address, String) and reworded(address) != str(address):
            del holder["/A"]
        metadata = holder.get("/Metadata")
        if isinstance(metadata, Stream):
            packet = metadata.read_bytes().decode(errors="replace")
            if reworded(packet) != packet:
                del holder["/Metadata"]


def _without_spellings(holder: Any) -> bytes:
    steps = pikepdf.parse_content_stream(holder)
    for step in steps:
        if str(step.operator) == "BDC" and len(step.operands) > 1:
            remove(step.operands[1], *_SPELLING_KEYS)
    return pikepdf.unparse_content_stream(steps)


def drop_spellings(pdf: Pdf, page: Page) -> None:
    """Drop the /ActualText of a page whose letters have become shapes. Readers would extract it."""
    page.Contents = pdf.make_stream(_without_spellings(page))
    for one in reachable(page.obj.get("/Resources", Dictionary())):
        remove(one, *_SPELLING_KEYS)
        if isinstance(one, Stream) and one.get("/Subtype") == Name.Form:
            one.write(_without_spellings(one))
