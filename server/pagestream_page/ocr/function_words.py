"""Tells a text's language by its commonest words, which needs none of that language's data."""

import unicodedata
from collections.abc import Container, Iterable

from pagestream_page.ocr.vocabulary import bare

# By Tesseract's codes. They have no accents, since another language's model misreads those.
_COMMONEST = {
    "eng": "the of and to in is that for it with was as on by be at this are from you not have",
    "deu": "der die und den von zu das mit sich des auf ist im dem nicht ein eine sie wir bei zum",
    "fra": "de la le et les des en un du une que est pour qui dans par sur au pas vous nous avec",
    "spa": "de la que el en los del se las por un para con una su al es lo como pero sus",
    "ita": "di che il la per un del della non una le si con dei da al nel sono gli alla anche",
    "por": "de que do da em um para com nao uma os no se na por mais dos ao das seu como",
    "nld": "de van het een en dat op te is voor met zijn niet aan er ook bij naar wij uw wordt",
    "cat": "de la que el els les amb per una del es dels als aquest pero seva molt",
    "ron": "si de la cu pe care din un nu se pentru este mai sau sunt fost acest prin",
    "swe": "och att det som en pa ar av for med till den har inte om ett vi fran jag",
    "dan": "og at det en den til er som pa af med for ikke der har et fra blev efter hvad",
    "nor": "og det en den til er som pa av med for ikke har et fra ble etter hva",
    "fin": "ja on ei etta se oli han mutta ovat kun myos joka tai kuin niin sen ole mukaan",
    "pol": "sie nie na do ze jest po jak ale od przez dla oraz lub czy jego tak przy",
    "ces": "se na je ze do ve pro jako ale za jsou nebo ktery byl jeho podle take",
    "hun": "az es hogy nem egy is meg volt csak mint mar vagy van ezt kell szerint",
    "tur": "ve bir bu icin ile olarak daha cok gibi olan kadar sonra ama veya degil",
    "hrv": "je se na da za od su sa koji kao ili ali bio sto nije biti kako",
    "ind": "yang dan di dengan untuk dari ini itu tidak dalam akan pada juga ke adalah",
    "lat": "et in est non ad ut cum quod qui sed quae ex esse enim autem sunt etiam",
}
_WORDS = {language: frozenset(words.split()) for language, words in _COMMONEST.items()}
# A few of these words may be names or abbreviations in another language.
_FEWEST = 4
# A language that has fewer than this share of the commonest one's words is not the text's.
_RIVAL_SHARE = 0.6


def _plain(word: str) -> str:
    return unicodedata.normalize("NFKD", bare(word).lower()).encode("ascii", "ignore").decode()


def likely_languages(words: Iterable[str]) -> list[str]:
    """Return the languages that a text may be in, the likeliest first, or none in doubt."""
    plain = set(map(_plain, words))
    counts = {language: len(plain & common) for language, common in _WORDS.items()}
    most = max(counts.values())
    likely = [language for language, count in counts.items() if count >= _RIVAL_SHARE * most]
    return sorted(likely, key=lambda language: -counts[language]) if most >= _FEWEST else []


def missing_language(words: Iterable[str], installed: Container[str]) -> str:
    """Return the language that a text is in if that is not installed, and otherwise ""."""
    likely = likely_languages(words)
    return "" if any(language in installed for language in likely) else "".join(likely[:1])
