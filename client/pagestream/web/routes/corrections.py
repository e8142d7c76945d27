"""Changes a session's title, order, split and text."""

from typing import Any

from fastapi import APIRouter

from pagestream.serial import plain
from pagestream.web.gateway import Session
from pagestream.web.schemas import Degrees, Number, Place, Strict

router = APIRouter(prefix="/sessions/{id}", tags=["corrections"])


class Rename(Strict):
    """Holds a title for people."""

    title: str


class Split(Strict):
    """Holds a rule, and the numbers of pages that begin a document or do not, whatever it says."""

    rule: str | None = None
    before: tuple[Number, ...] = ()
    join: tuple[Number, ...] = ()


class Correction(Strict):
    """Replaces text that stands once on the page, or all that of the block and cell in `place`."""

    old: str = ""
    new: str = ""
    place: tuple[Place, Place] | None = None
    accept: bool = False


class Retry(Strict):
    """Says how a page is to be read again."""

    engine: str | None = None
    rotation: Degrees | None = None
    discard_corrections: bool = False


@router.patch("")
async def rename(session: Session, to: Rename) -> Any:
    """Give the session a title. Its id stays."""
    return plain(await session.rename(to.title))


@router.post("/split")
async def split(session: Session, how: Split) -> Any:
    """Say how the session is divided into documents."""
    return plain(await session.split(how.rule, before=how.before, join=how.join))


@router.post("/pages/{number}/correct")
async def correct(session: Session, number: Number, change: Correction) -> Any:
    """Change a page's text, or `accept` it as it is."""
    return plain(await session.correct(number, **change.model_dump()))


@router.post("/pages/{number}/retry")
async def retry(session: Session, number: Number, how: Retry | None = None) -> Any:
    """Have a page read again."""
    return {"pages": await session.retry(number, **(how or Retry()).model_dump())}


@router.post("/pages/{number}/exclude")
async def exclude(session: Session, number: Number, undo: bool = False) -> Any:
    """Leave a page out of the document, or bring it back."""
    return plain(await session.exclude(number, undo=undo))


@router.post("/pages/{number}/move")
async def move(session: Session, number: Number, after: Place) -> Any:
    """Put a page behind the one numbered `after`, or with 0 in front."""
    return plain(await session.move(number, after=after))
