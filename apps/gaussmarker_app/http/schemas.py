"""What the API takes and answers, for checking requests and for OpenAPI."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from gaussmarker.credentials.claims import State
from gaussmarker.types import Basis, Pose
from gaussmarker.verification.results import Match

Box = Annotated[
    list[int],
    Field(min_length=4, max_length=4, description="Left, top, right and bottom, in pixels."),
]


class Closed(BaseModel):
    """A misspelt option is refused, and an answer holds nothing but what is described."""

    model_config = ConfigDict(extra="forbid")


class WholeSearch(Closed):
    thorough: bool = Field(False, description="Also search small crops and a slight perspective.")


class SearchOptions(WholeSearch):
    region: str | None = Field(None, description="Search only LEFT,TOP,RIGHT,BOTTOM, in pixels.")
    fpr: float | None = Field(
        None, ge=1e-100, lt=1, description="The chance of a false alarm. Strangers cannot set it."
    )


class Upload(Closed):
    file: UploadFile


class MarkForm(Upload):
    format: str = Field("same", description="same, png, jpeg, webp, avif or tiff.")
    quality: int | None = Field(None, ge=1, le=100, description="Of a lossy file.")
    metadata: Literal["rights", "all", "none"] = Field("rights", description="What is kept of it.")
    strength: float = Field(1, ge=0.25, le=4, description="Scales the change.")
    payload: str | None = Field(None, description="Your own bytes in hex, if the key carries any.")
    field: list[str] = Field([], description="NAME=VALUE, for the record. It may be repeated.")
    made_by: str | None = Field(
        None, pattern=r"\S", max_length=200, description="The model that made the picture."
    )
    again: bool = Field(False, description="Give a picture that holds this key's mark a new one.")


class Error(Closed):
    status: Literal["error"]
    error: str = Field(description="One sentence, with the cause and the remedy.")


class Health(Closed):
    status: Literal["ok"]


class Record(Closed):
    id: str
    key_id: str
    scheme: str
    payload: str
    serial: str | None
    created: str
    model: str
    settings: dict[str, Any]
    width: int
    height: int
    file_sha256: str
    pixels_sha256: str
    prompt: str | None
    fields: dict[str, str]


class MatchedRecord(Record):
    match: Match
    similarity: float
    p_value: float | None
    changed: list[Box] | None
    tied: list[str] = Field(description="The ids of other records that fit as well.")


class Mark(Closed):
    basis: Basis | None
    scheme: str | None
    mark_version: int | None
    key_id: str | None
    p_value: float
    region: Box | None
    page: int | None = Field(description="Counted from 1, in a PDF or a TIFF of several pages.")
    span: list[float] | None = Field(description="The first and the last second, in a video.")
    pose: Pose | None
    size: str | None
    payload: str | None
    serial: str | None
    record: MatchedRecord | None


class Reading(Mark):
    """The fields of `gaussmarker verify --json`."""

    path: str = Field(description="The upload's name.")
    status: Literal["marked", "not_found"]
    others: list[Mark] = Field(description="Further marks in the same file.")
    resembles: list[str] = Field(description="Records that look like it, if no mark names one.")
    credentials: State
    signer: str | None
    credentials_problem: str | None
    conflict: str | None
    caveat: str | None
    error: None


class PublicRecord(Closed):
    id: str | None = Field(description="Null if several records fit.")
    created: str | None = Field(description="The day.")
    match: Match
    tied: int = Field(0, description="How many other records fit as well.")


class PublicMark(Closed):
    headline: str
    meaning: str
    record: PublicRecord | None
    region: Box | None = None
    page: int | None = None
    span: list[int] | None = None


class PublicReading(PublicMark):
    """What the public and partners are told."""

    path: str
    status: Literal["marked", "not_found"]
    others: list[PublicMark] = []
    credentials: State
    conflict: bool
    error: None


class SoftBindingQuery(BaseModel):
    alg: str
    value: str = Field(description="The soft binding's value, in base64.")


class ManifestMatch(Closed):
    manifestId: str
    similarityScore: int | None = Field(None, ge=0, le=100)


class ManifestMatches(Closed):
    matches: list[ManifestMatch]
