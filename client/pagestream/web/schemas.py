"""Defines the values that several routes take."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from pagestream.formats import Format
from pagestream.ranges import LAST_PAGE

Number = Annotated[int, Field(ge=1, le=LAST_PAGE)]
# A page's number, or 0 for the front of the document.
Place = Annotated[int, Field(ge=0, le=LAST_PAGE)]
Degrees = Annotated[int, Field(ge=0, le=270, multiple_of=90)]
# Chosen at random by the caller, for one change. POST /undo takes that change back by it.
UndoKey = Annotated[str, Field(min_length=1, max_length=64)]


class Strict(BaseModel):
    """Refuses a field that it does not know, which would otherwise do nothing."""

    model_config = ConfigDict(extra="forbid", str_max_length=100_000)


class Reading(Strict):
    """Says how pages are to be read. docs/sdk.md describes each option."""

    engine: str | None = None
    language: str | None = None
    mode: str | None = None
    window: Number | Literal["auto"] | None = None
    text_layer: Literal["off", "auto"] | None = None
    rotation: Degrees | None = None
    confidence: bool | None = None
    verify: bool | None = None


class Writing(Strict):
    """Says what to write of a document, and whether to wait for pages that are not read yet."""

    format: Format = "md"
    partial: bool = False
    allow_loss: bool = False
    original_images: bool = False


class DocumentName(Strict):
    """Names a document of the library: the part with this page, or with 0 a whole session."""

    session: str
    part: Place = 0
