"""Defines the answers of /v1/files."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class _Answer(BaseModel):
    # A field with a default is still in every answer.
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class StoredFile(_Answer):
    """Describes a file. Its times are in seconds since 1970."""

    id: str
    object: Literal["file"] = "file"
    bytes: int
    created_at: int
    expires_at: int | None
    filename: str
    purpose: Literal["ocr"] = "ocr"
    sample_type: Literal["ocr_input"] = "ocr_input"
    source: Literal["upload"] = "upload"
    deleted: bool = False


class FileList(_Answer):
    """Lists files."""

    object: Literal["list"] = "list"
    data: list[StoredFile]


class DeletedFile(_Answer):
    """Confirms that a file is deleted."""

    id: str
    object: Literal["file"] = "file"
    deleted: bool = True


class FileUrl(_Answer):
    """Gives the URL of a file's content."""

    url: str
