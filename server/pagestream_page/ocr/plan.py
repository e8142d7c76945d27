"""Decides how a page is read: in which languages, by which models, and on whose lines."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.image.ink import Ink
from pagestream_page.models import PPOCR_LANGUAGES, Models, PpOcrFiles
from pagestream_page.ocr import function_words, languages, loaded, text_lines
from pagestream_page.ocr.cleaning import Cleaned
from pagestream_page.ocr.page_lines import PageLines
from pagestream_page.ocr.recognizer import Recognizer
from pagestream_page.ocr.text_lines import TextLine
from pagestream_page.ocr.vocabulary import Vocabulary
from pagestream_page.options import ReadOptions

# A page is hard if over so much of its text is in words that are less sure than this.
_UNSURE = 0.6
_HARD_PROSE = 0.15
# Receipts and forms have figures and codes, which no word list can mend.
_HARD_SHORT_LINES = 0.05
# In its own heights, the line that a word of prose stands in is longer than this on average.
_PROSE_LINE = 16
# A word of this many letters that is this sure and listed is seldom wrong, even on a hard page.
_SHORTEST_WITNESS, _WITNESS = 3, 0.8
# In line heights: the most text that PP-OCR reads first, which takes it about two seconds.
_MOST_HARD_TEXT = 3500


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Says how to read a page's lines."""

    lines: PageLines
    # It reads every line.
    first: Recognizer
    # Empty if the language is not known.
    language: str = ""
    # By language. They read the lines that the first leaves in doubt.
    other_languages: dict[str, Recognizer] = field(default_factory=dict)
    # With no stronger model, they read again what is in doubt.
    other_looks: Sequence[Recognizer] = ()
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    # It has the last word on what is still in doubt.
    strong: Recognizer | None = None
    # The first is not to be trusted far, so the strong one reads whole lines.
    is_hard: bool = False
    # The first was not trained on such print, and is sure of some of its mistakes.
    is_strange: bool = False
    # What Tesseract's model was sure of, on a page that then proved hard.
    witnesses: Sequence[Word] = ()

    def read(self, line: TextLine) -> Line:
        """Return the first reading of a line, which is made only once."""
        return self.lines.read(line, self.first, self.vocabulary)


def _is_hard(plan: Plan) -> bool:
    lines = plan.lines
    lengths = [line.box.width / line.box.height for line in lines.all]
    words = [word for line in lines.all for word in plan.read(line)]
    if not words or sum(lengths) > _MOST_HARD_TEXT:
        return not words
    unsure = fmean([w.confidence < _UNSURE for w in words], [w.box.width for w in words])
    return unsure > (_HARD_PROSE if fmean(lengths, lengths) > _PROSE_LINE else _HARD_SHORT_LINES)


def _by_tesseract(lines: PageLines, models: Models, candidates: Sequence[str]) -> tuple[Plan, bool]:
    """Return the plan for Tesseract's models alone, and whether they can read the page."""
    trial = languages.Trial(lines, models.tesseract)
    main, *others = chosen = trial.choose(candidates)
    plan = Plan(
        lines=lines,
        first=loaded.tesseract(models.tesseract[main]),
        language=main,
        other_languages={other: loaded.tesseract(models.tesseract[other]) for other in others},
        vocabulary=Vocabulary([loaded.trained_data(models.tesseract[c]) for c in chosen]),
    )
    words = (word.text for line in lines.sample() for word in trial.read(main, line))
    is_missing = function_words.missing_language(words, models.tesseract) in PPOCR_LANGUAGES
    return plan, trial.fits(main) and not is_missing


def _witnesses(plan: Plan) -> list[Word]:
    """Return the listed words and the numbers that a plan's first recogniser is all but sure of."""
    words = (word for line in plan.lines.all for word in plan.read(line))
    sure = (w for w in words if w.confidence >= _WITNESS and len(w.text) >= _SHORTEST_WITNESS)
    return [word for word in sure if plan.vocabulary.knows(word.text)]


def _by_ppocr(
    ink: Ink, rules: Sequence[Rect], files: PpOcrFiles, easy: Plan | None, is_retry: bool
) -> Plan:
    """Return the plan for a hard page. `easy` is Tesseract's, if that knows the language."""
    detected = loaded.detector(files.detector).find(ink, is_retry)
    cheap, strong = (loaded.ppocr(files.recognizers[index]) for index in (0, -1))
    first = easy.first if easy and cheap is strong else cheap
    return Plan(
        lines=PageLines(ink, detected + text_lines.find(ink, rules, detected)),
        first=first,
        language=easy.language if easy else "",
        vocabulary=easy.vocabulary if easy else Vocabulary(),
        strong=None if first is strong else strong,
        is_hard=True,
        witnesses=_witnesses(easy) if easy and first is not easy.first else (),
    )


def make(page: Cleaned, options: ReadOptions) -> Plan:
    """Choose the cheapest way to read a page that is likely to be right."""
    ink, rules = page.ink, page.rules
    models, named = options.models, options.languages
    candidates = [language for language in named if language in models.tesseract]
    if models.ppocr and (not models.tesseract or (named and not candidates)):
        return _by_ppocr(ink, rules, models.ppocr, None, options.is_retry)
    lines = PageLines(ink, text_lines.find(ink, rules))
    plan, can_read = _by_tesseract(lines, models, candidates or languages.by_rank(models.tesseract))
    if not models.ppocr or not PPOCR_LANGUAGES.issuperset([plan.language, *plan.other_languages]):
        looks = loaded.tesseract(models.tesseract[plan.language]).other_looks()
        return replace(plan, other_looks=looks if can_read else (), is_strange=page.is_dotted)
    if not can_read or len(candidates) < len(named):
        return _by_ppocr(ink, rules, models.ppocr, None, options.is_retry)
    if options.is_retry or page.is_dotted or _is_hard(plan):
        return _by_ppocr(ink, rules, models.ppocr, plan, options.is_retry)
    return replace(plan, strong=loaded.ppocr(models.ppocr.recognizers[-1]))
