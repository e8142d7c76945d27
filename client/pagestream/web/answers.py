"""Defines what the gateway's own routes answer with. The app is type-checked against these."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel

from pagestream import entries, fields, results, scanner
from pagestream.formats import Format
from pagestream.web.result_schemas import AS_JSON

Page = Annotated[results.Page, AS_JSON]
Receipt = Annotated[results.Receipt, AS_JSON]
SessionInfo = Annotated[results.SessionInfo, AS_JSON]


@dataclass(frozen=True, kw_only=True)
class FormatChoice:
    """Names an export format, for a query and for people."""

    name: Format
    label: str


@dataclass(frozen=True, kw_only=True)
class GatewayInfo(results.ServerInfo):
    """Describes the server, and what the gateway offers the caller."""

    can_scan: bool
    signed_in: bool
    # What a browser's tab gives as `account`, in the query of each of its later requests.
    account: str
    # Those of the files in a folder that hold pages.
    page_suffixes: list[str]
    formats: list[FormatChoice]


Info = Annotated[GatewayInfo, AS_JSON]


class Sessions(BaseModel):
    """Lists sessions."""

    sessions: list[SessionInfo]


class Hits(BaseModel):
    """Lists the pages that a search found."""

    hits: list[Annotated[results.Hit, AS_JSON]]


class Documents(BaseModel):
    """Lists the documents that a session is split into."""

    documents: list[Annotated[results.Document, AS_JSON]]


@dataclass(frozen=True, kw_only=True)
class LibraryRow(entries.LibraryEntry):
    """Describes a document of the library, with the URL of its thumbnail if it has one."""

    thumbnail: str


Row = Annotated[LibraryRow, AS_JSON]


class Library(BaseModel):
    """Lists documents. `next` is the cursor of those that follow, if any do."""

    documents: list[Row]
    next: str
    is_current: bool


class Matches(BaseModel):
    """Lists the words of a page that a search matches."""

    matches: list[Annotated[results.Match, AS_JSON]]


class Fields(BaseModel):
    """Lists the fields of each document that a session is split into."""

    documents: list[Annotated[fields.DocumentFields, AS_JSON]]


class Flushed(BaseModel):
    """Gives the number of the last page that will be read without waiting for more."""

    last_page: int


class Retried(BaseModel):
    """Gives the numbers of the pages that will be read again."""

    pages: list[int]


class Doubt(BaseModel):
    """Gives the position of a page with a doubtful word, or null if there is none."""

    position: int | None


class Scanned(BaseModel):
    """Says why the scanner has stopped, or has null once the document is finished."""

    pause: Annotated[scanner.Pause, AS_JSON] | None


class Scanners(BaseModel):
    """Lists the scanners that SANE finds."""

    scanners: list[Annotated[scanner.ScannerChoice, AS_JSON]]


class ScanState(BaseModel):
    """Says whether the scanner is scanning into a session."""

    is_running: bool


class Crops(BaseModel):
    """Says whether a PDF may show a photo cropped, which `original_images` would keep whole."""

    is_possible: bool


class TextChange(BaseModel):
    """Replaces a page's provisional text from `offset`, in code points."""

    page: int
    offset: int
    text: str


class Problem(BaseModel):
    """Describes an error, as Mistral's API does. Its `code` is the protocol's stable reason."""

    object: Literal["error"]
    message: str
    type: str
    code: str
