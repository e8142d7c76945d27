"""Tests and sets a page's status."""

from pagestream.reasons import NOT_CHECKED
from pagestream.v1 import document_pb2 as pb


def is_flagged(page: pb.Page) -> bool:
    """Return whether a person should look at the page."""
    return page.status not in (pb.PAGE_STATUS_OK, pb.PAGE_STATUS_BLANK)


def fail(page: pb.Page, reason: str, detail: str) -> None:
    """Mark a page as failed, with a stable `reason` and a `detail` for people."""
    page.status, page.reason, page.detail = pb.PAGE_STATUS_FAILED, reason, detail


def leave_unchecked(page: pb.Page, reason: str, cause: str) -> None:
    """Say why a page was not checked, unless it is flagged and so has a reason already."""
    if page.status == pb.PAGE_STATUS_OK:
        page.reason, page.detail = reason, NOT_CHECKED + cause
