"""Finds which of the installed languages a page is in, by having them read a few of its lines."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from pagestream_page.geometry import Line
from pagestream_page.ocr import function_words, loaded
from pagestream_page.ocr.text_lines import TextLine
from pagestream_page.ocr.vocabulary import Vocabulary

# Reads a line with a language's model.
Read = Callable[[str, TextLine], Line]

# A word that is in no list may be a name, so it counts for this share of one that is.
_UNLISTED = 0.5
# With a fit of at least this, the other languages of the script are not tried.
_GOOD_FIT = 0.93
# With a fit under this, a line may be in another script.
_POOR_FIT = 0.35
# Other scripts are tried if this share of the lines fit poorly. Fewer may be logos or stamps.
_SOME_LINES = 0.3
# A language is taken to read a line if its fit is at least this.
_FAIR_FIT = 0.55
# It takes this much more fit to displace the first choice, and on one line to be added to it.
_BETTER = 0.02
_CLEARLY_BETTER = 0.2
# This many of a script's languages read the lines: those whose lists have most of the words.
_MOST_RIVALS = 2
# Of each script's languages, the one that most people write comes first.
_WIDESPREAD = "eng rus ara hin chi_sim jpn ell heb kor ben amh kat bod deu fra spa por ita".split()  # noqa: SIM905


def _is_general(language: str) -> bool:
    """Return whether a model is for ordinary print, and not for an old or a vertical kind."""
    return not language.endswith(("_vert", "_old")) and language not in ("enm", "frm")


def by_rank(languages: Sequence[str]) -> list[str]:
    """Sort installed languages into the order in which they are tried."""

    def rank(language: str) -> tuple[int, bool, str]:
        place = _WIDESPREAD.index(language) if language in _WIDESPREAD else len(_WIDESPREAD)
        # The models of whole scripts have capitals, and are the slowest.
        return place, language[0].isupper(), language

    return sorted(list(filter(_is_general, languages)) or languages, key=rank)


class _Trial:
    """Measures how well each language fits a sample of lines."""

    def __init__(self, files: Mapping[str, Path], sample: Sequence[TextLine], read: Read) -> None:
        self._files, self._sample, self._read = files, sample, read

    def script(self, language: str) -> str:
        return loaded.trained_data(self._files[language]).script

    def _listed(self, language: str, words: Line) -> list[bool]:
        vocabulary = Vocabulary([loaded.trained_data(self._files[language])])
        return [vocabulary.knows(word.text) for word in words]

    def fit(self, language: str, line: TextLine) -> float:
        """Return how much of a line the language reads as sure words of its own, from 0 to 1."""
        words = self._read(language, line)
        if not words:
            return 0
        listed = self._listed(language, words)
        scores = [w.confidence * (1 if k else _UNLISTED) for w, k in zip(words, listed, strict=True)]
        # Of a script that it does not know, a model may read only the figures.
        read = sum(word.box.width for word in words) / line.box.width
        return fmean(scores, [word.box.width for word in words]) * min(2 * read, 1)

    def mean_fit(self, language: str, lines: Sequence[TextLine]) -> float:
        return fmean([self.fit(language, line) for line in lines], [l.box.width for l in lines])

    def of_script(self, first: str, candidates: Sequence[str], lines: Sequence[TextLine]) -> list[str]:
        """Return the languages of `first`'s script that read these lines best, the main one first."""
        words = [word for line in lines for word in self._read(first, line)]
        likely = function_words.likely_languages(word.text for word in words)
        if self.mean_fit(first, lines) >= _GOOD_FIT and likely[:1] in ([], [first]):
            return [first]
        others = [c for c in candidates if c != first and self.script(c) == self.script(first)]
        counts = {language: sum(self._listed(language, words)) for language in [first, *others]}
        others = [c for c in others if c in likely or counts[c] >= 0.9 * counts[first]]
        others.sort(key=lambda language: (language not in likely[:1], -counts[language]))
        rivals = [first, *others[:_MOST_RIVALS]]
        main = max(rivals, key=lambda c: self.mean_fit(c, lines) + _BETTER * (c == first))

        def is_needed(language: str) -> bool:
            fits = ((self.fit(language, line), self.fit(main, line)) for line in lines)
            return any(own >= max(other + _CLEARLY_BETTER, _GOOD_FIT - .1) for own, other in fits)

        return [main, *filter(is_needed, rivals)]

    def choose(self, candidates: Sequence[str]) -> list[str]:
        first, sample = candidates[0], self._sample
        poor = [line for line in sample if self.fit(first, line) < _POOR_FIT]
        foreign: list[TextLine] = []
        if len(poor) >= _SOME_LINES * len(sample):
            by_script = {self.script(language): language for language in reversed(candidates)}
            longest = sorted(poor, key=lambda line: -line.box.width)[:2]
            other = max(by_script.values(), key=lambda language: self.mean_fit(language, longest))
            if other != first and self.mean_fit(other, longest) >= _POOR_FIT + .1:
                foreign = [l for l in sample if self.fit(other, l) > self.fit(first, l) + .1]
        if not foreign:
            return self.of_script(first, candidates, sample)
        theirs = self.of_script(other, candidates, foreign)
        # Latin names and terms turn up in every script, so the first language stays.
        return [*theirs, first] if 2 * len(foreign) > len(sample) else [first, *theirs]


def choose(
    files: Mapping[str, Path], candidates: Sequence[str], sample: Sequence[TextLine], read: Read
) -> list[str]:
    """Return the candidates that a sample of lines is in, the main one first.

    The first candidate is taken unless another reads clearly better.
    """
    if len(candidates) < 2 or not sample:
        return list(candidates[:1])
    return _Trial(files, sample, read).choose(candidates)
