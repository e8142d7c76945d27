"""Finds which of the installed languages a page is in, by having them read a few of its lines."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from pagestream_page.geometry import Line
from pagestream_page.ocr import function_words, loaded
from pagestream_page.ocr.page_lines import PageLines
from pagestream_page.ocr.text_lines import TextLine
from pagestream_page.ocr.vocabulary import Vocabulary

# A fit is how much of some lines a language reads as sure words of its own, from 0 to 1.
# With this fit, the other languages of the script are not tried.
_GOOD_FIT = 0.9
# With less than this, a language does not displace the first choice.
_FAIR_FIT = 0.5
# With less than this, a line may be in another script.
_POOR_FIT = 0.35
# It takes this much more fit to displace the first choice, and on one line to be added to it.
_BETTER = 0.02
_CLEARLY_BETTER = 0.2
# A word that is in no list may be a name, so it counts for this share of one that is.
_UNLISTED = 0.5
# Other scripts are tried if this share of the lines fit poorly. Fewer may be logos or stamps.
_SOME_LINES = 0.3
# This many of a script's languages read the lines: those whose lists have the most of the words.
_MOST_RIVALS = 2
# It takes about this many letters to tell languages apart, which a receipt's sample may not have.
_ENOUGH_LETTERS = 120
# Of each script's languages, the one that most people write is tried first.
_WIDESPREAD = "eng deu fra spa rus ara hin chi_sim jpn ell heb kor ben amh kat bod"
# These models are for old or vertical print, and are used only by name.
_SPECIAL = "_vert", "_old", "enm", "frm"


def by_rank(installed: Collection[str]) -> list[str]:
    """Sort the installed languages into the order in which they are tried."""
    widespread = [language for language in _WIDESPREAD.split() if language in installed]
    # The models of whole scripts are named in capitals, and are the slowest.
    rest = sorted(set(installed) - set(widespread), key=lambda code: (code[0].isupper(), code))
    return widespread + [code for code in rest if not code.endswith(_SPECIAL)] or rest


class Trial:
    """Tries languages on a sample of a page's lines."""

    def __init__(self, lines: PageLines, files: Mapping[str, Path]) -> None:
        self._lines, self._files, self._sample = lines, files, lines.sample()
        self._vocabularies: dict[str, Vocabulary] = {}

    def _script(self, language: str) -> str:
        return loaded.trained_data(self._files[language]).script

    def _vocabulary(self, language: str) -> Vocabulary:
        if language not in self._vocabularies:
            self._vocabularies[language] = Vocabulary([loaded.trained_data(self._files[language])])
        return self._vocabularies[language]

    def read(self, language: str, line: TextLine) -> Line:
        """Read a line with a language's model."""
        recognizer = loaded.tesseract(self._files[language])
        return self._lines.read(line, recognizer, self._vocabulary(language))

    def _fit(self, language: str, *lines: TextLine) -> float:
        knows = self._vocabulary(language).knows
        words = [word for line in lines for word in self.read(language, line)]
        total = sum(w.box.width * w.confidence * (1 if knows(w.text) else _UNLISTED) for w in words)
        # Of a script that it does not know, a model may read only the figures.
        least = sum(line.box.width for line in lines) / 2
        return total / max(sum(word.box.width for word in words), least, 1)

    def fits(self, language: str) -> bool:
        """Return whether the page is in the language's script, and legible to its model."""
        return self._fit(language, *self._sample) >= _POOR_FIT

    def _with_words(self, language: str) -> list[TextLine]:
        """Return the sample, or the lines with most letters if it is mostly figures."""

        def letters(line: TextLine) -> int:
            words = (word.text for word in self.read(language, line))
            return sum(len(text) for text in words if sum(map(str.isalpha, text)) > 2)

        if sum(map(letters, self._sample)) >= _ENOUGH_LETTERS:
            return self._sample
        return sorted(self._lines.all, key=letters, reverse=True)[: 2 * len(self._sample)]

    def _of_script(self, first: str, candidates: Sequence[str], lines: list[TextLine]) -> list[str]:
        """Return the languages of `first`'s script that these lines are in, the main one first."""
        words = [word.text for line in lines for word in self.read(first, line)]
        likely = function_words.likely_languages(words)
        if self._fit(first, *lines) >= _GOOD_FIT and likely[:1] in ([], [first]):
            return [first]
        listed = {
            language: sum(map(self._vocabulary(language).lists, words))
            for language in candidates
            if self._script(language) == self._script(first)
        }
        least = 0.9 * listed.pop(first)
        others = [language for language in listed if language in likely or listed[language] > least]
        others.sort(key=lambda language: (language not in likely[:1], -listed[language]))
        fits = {language: self._fit(language, *lines) for language in others[:_MOST_RIVALS]}
        fits = {first: max(self._fit(first, *lines) + _BETTER, _FAIR_FIT)} | fits
        main = max(fits, key=fits.__getitem__)

        def has_a_line(language: str) -> bool:
            pairs = ((self._fit(language, line), self._fit(main, line)) for line in lines)
            return any(own >= max(other, _FAIR_FIT) + _CLEARLY_BETTER for own, other in pairs)

        return [main, *filter(has_a_line, fits)]

    def _lines_in_other_script(
        self, first: str, candidates: Sequence[str]
    ) -> tuple[str, list[TextLine]]:
        """Return a language of another script than `first`'s, and the lines that are in it."""
        poor = [line for line in self._sample if self._fit(first, line) < _POOR_FIT]
        if len(poor) < _SOME_LINES * len(self._sample):
            return first, []
        longest = sorted(poor, key=lambda line: -line.box.width)[:2]
        scripts = {self._script(language): language for language in reversed(candidates)}
        other = max(scripts.values(), key=lambda language: self._fit(language, *longest))
        familiar = loaded.trained_data(self._files[first]).letters

        def is_foreign(line: TextLine) -> bool:
            text = "".join(word.text for word in self.read(other, line))
            # Otherwise the other model is only better at the figures.
            has_letters = 2 * sum(c.isalpha() and c not in familiar for c in text) > len(text)
            least = max(self._fit(first, line) + _CLEARLY_BETTER, _POOR_FIT)
            return has_letters and self._fit(other, line) >= least

        return other, list(filter(is_foreign, self._sample)) if any(
            map(is_foreign, longest)
        ) else []

    def choose(self, candidates: Sequence[str]) -> list[str]:
        """Return the candidates that the page is in, the main one first.

        The first candidate is taken unless another reads better.
        """
        first = candidates[0]
        if not (candidates[1:] and self._sample):
            return [first]
        other, foreign = self._lines_in_other_script(first, candidates)
        if not foreign:
            return self._of_script(first, candidates, self._with_words(first))
        theirs = self._of_script(other, candidates, foreign)
        # Latin names and terms turn up in every script, so the first language stays.
        is_main = self._fit(theirs[0], *self._sample) > self._fit(first, *self._sample)
        return [*theirs, first] if is_main else [first, *theirs]
