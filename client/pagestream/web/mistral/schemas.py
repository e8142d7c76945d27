"""Defines the request and the response of /v1/ocr."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from pagestream import fields, ranges
from pagestream.web.result_schemas import AS_JSON

_RUN = r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?"


class ImageUrl(BaseModel):
    """Holds the longer form of `image_url`."""

    url: str = Field(min_length=1)


class OcrDocument(BaseModel):
    """Names the file to read, by one of `document_url`, `image_url` and `file_id`."""

    # With a length to check, half of a surrogate pair is refused.
    model_config = ConfigDict(str_min_length=1)

    document_url: str | None = None
    document_name: str | None = Field(None, min_length=0)
    image_url: str | ImageUrl | None = None
    file_id: str | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if sum(map(bool, (self.document_url, self.image_url, self.file_id))) != 1:
            raise ValueError("give one of document_url, image_url and file_id")
        return self

    @property
    def url(self) -> str:
        """The URL, whichever field has it."""
        url = self.document_url or self.image_url or ""
        return url if isinstance(url, str) else url.url


class JsonSchema(BaseModel):
    """Holds a JSON Schema."""

    definition: dict[str, Any] = Field(alias="schema")


class AnnotationFormat(BaseModel):
    """Describes the fields that are wanted of a document."""

    type: Literal["json_schema"] = "json_schema"
    json_schema: JsonSchema


class OcrRequest(BaseModel):
    """Says what to read, and what to give of it."""

    model: str | None = None
    document: OcrDocument
    pages: (
        list[Annotated[int, Field(ge=0, lt=ranges.LAST_PAGE)]]
        | Annotated[str, Field(pattern=rf"^{_RUN}(,{_RUN})*$")]
        | None
    ) = Field(None, description='From 0, as a list or as in "0,2-4".')
    include_image_base64: bool | None = None
    image_limit: int | None = Field(None, ge=0)
    image_min_size: int | None = Field(None, ge=0)
    table_format: Literal["markdown", "html"] | None = None
    extract_header: bool | None = None
    extract_footer: bool | None = None
    include_blocks: bool | None = True
    confidence_scores_granularity: Literal["page", "block"] | None = None
    bbox_annotation_format: Any = None
    document_annotation_format: AnnotationFormat | None = None
    document_annotation_prompt: str | None = Field(None, min_length=0)

    @field_validator("bbox_annotation_format")
    @classmethod
    def _is_absent(cls, value: object) -> None:
        if value is not None:
            raise ValueError("Pagestream does not annotate figures; leave this out")

    @model_validator(mode="after")
    def _counts_up(self) -> Self:
        if not all(self._runs()):
            raise ValueError("a range in `pages` ends before it begins")
        return self

    @model_validator(mode="after")
    def _has_a_format(self) -> Self:
        if self.document_annotation_prompt and not self.document_annotation_format:
            raise ValueError("a document_annotation_prompt needs a document_annotation_format")
        return self

    def _runs(self) -> list[range]:
        if not isinstance(self.pages, str):
            return ranges.from_numbers(index + 1 for index in self.pages or ())
        return [range(int(a) + 1, int(b or a) + 2) for a, b in re.findall(_RUN, self.pages)]

    def numbers(self) -> list[range] | None:
        """Return the pages that are asked for, counted from 1, or None for all."""
        return ranges.merged(self._runs()) or None


class Corners(BaseModel):
    """Locates a part of the page, in its pixels."""

    top_left_x: int
    top_left_y: int
    bottom_right_x: int
    bottom_right_y: int


class Image(Corners):
    """Holds a figure. The Markdown links to its id."""

    id: str
    image_base64: str | None


class Table(BaseModel):
    """Holds a table. One with merged cells is HTML, whichever format is asked for."""

    id: str
    content: str
    format: Literal["markdown", "html"]


class OcrBlock(Corners):
    """Holds the plain text of a part of the page."""

    type: str
    content: str
    image_id: str | None = None
    confidence_scores: dict[str, float] | None = None


class Dimensions(BaseModel):
    """Holds the size of the image that was read."""

    dpi: int
    height: int
    width: int


class OcrPage(BaseModel):
    """Holds one page. `status`, `reason` and `detail` are Pagestream's own."""

    index: int
    markdown: str
    images: list[Image]
    tables: list[Table]
    hyperlinks: list[str] = []
    header: str | None
    footer: str | None
    dimensions: Dimensions | None
    blocks: list[OcrBlock] | None
    confidence_scores: dict[str, float] | None
    status: str
    reason: str
    detail: str


class Usage(BaseModel):
    """Counts what was read."""

    pages_processed: int
    doc_size_bytes: int


class OcrResponse(BaseModel):
    """Holds the pages, and the name of the model that really read them."""

    pages: list[OcrPage]
    model: str
    usage_info: Usage
    # The values as JSON. `document_fields` is Pagestream's own, and has each one's print and doubt.
    document_annotation: str | None = None
    document_fields: dict[str, Annotated[fields.Field, AS_JSON]] | None = None
