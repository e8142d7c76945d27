"""Changes a session's title, order, split and text."""

from fastapi import APIRouter

from pagestream.web import answers
from pagestream.web.gateway import Session
from pagestream.web.schemas import Degrees, Number, Place, Strict, UndoKey

router = APIRouter(prefix="/sessions/{id}", tags=["corrections"])


class Rename(Strict):
    """Holds a title for people."""

    title: str


class Split(Strict):
    """Holds a rule, and the numbers of pages that begin a document or do not, whatever it says."""

    rule: str | None = None
    before: tuple[Number, ...] = ()
    join: tuple[Number, ...] = ()


class DoubtfulWord(Strict):
    """Names one of the `doubtful` words of the page's block with this index."""

    block: Place
    offset: Place
    text: str


class Correction(Strict):
    """Replaces text that stands once on the page, or all that of the block and cell in `place`."""

    old: str = ""
    new: str = ""
    place: tuple[Place, Place] | None = None
    accept: bool = False
    confirm: DoubtfulWord | None = None
    undo_key: UndoKey | None = None


class Retry(Strict):
    """Says how a page is to be read again."""

    engine: str | None = None
    rotation: Degrees | None = None
    language: str | None = None
    discard_corrections: bool = False
    undo_key: UndoKey | None = None


class Undo(Strict):
    """Holds the `undo_key` of a change."""

    key: UndoKey


@router.patch("")
async def rename(session: Session, to: Rename) -> answers.SessionInfo:
    """Give the session a title. Its id stays."""
    return await session.rename(to.title)


@router.post("/split")
async def split(session: Session, how: Split) -> answers.SessionInfo:
    """Say how the session is divided into documents."""
    return await session.split(how.rule, before=how.before, join=how.join)


@router.put("/split")
async def set_split(session: Session, how: Split) -> answers.SessionInfo:
    """Set the whole split, in place of the rule and the pages that were named before."""
    return await session.split(how.rule, before=how.before, join=how.join, replace=True)


@router.post("/undo")
async def undo(session: Session, change: Undo) -> answers.SessionInfo:
    """Take back a correction, a retry, a rescan or an insertion. It is safe to repeat."""
    return await session.undo(change.key)


@router.post("/pages/{number}/correct")
async def correct(session: Session, number: Number, change: Correction) -> answers.Page:
    """Change a page's text, `accept` it as it is, or `confirm` one doubtful word."""
    word = change.confirm
    confirm = (word.block, word.offset, word.text) if word else None
    return await session.correct(number, confirm=confirm, **change.model_dump(exclude={"confirm"}))


@router.post("/pages/{number}/retry")
async def retry(session: Session, number: Number, how: Retry | None = None) -> answers.Retried:
    """Have a page read again."""
    return answers.Retried(pages=await session.retry(number, **(how or Retry()).model_dump()))


@router.post("/pages/{number}/exclude")
async def exclude(session: Session, number: Number, undo: bool = False) -> answers.SessionInfo:
    """Leave a page out of the document, or bring it back."""
    return await session.exclude(number, undo=undo)


@router.post("/pages/{number}/move")
async def move(session: Session, number: Number, after: Place) -> answers.SessionInfo:
    """Put a page behind the one numbered `after`, or with 0 in front."""
    return await session.move(number, after=after)
