"""Verifying uploads. A public server shows only `PublicReading`s."""

import json
import math
from pathlib import Path
from typing import Any

from gaussmarker._common import terminal
from gaussmarker._common.video.clip import Clip
from gaussmarker._common.video.opening import is_clip, open_clip
from gaussmarker.errors import ImageError, UserError
from gaussmarker.reports.public import PublicReading
from gaussmarker.verification.results import FileResult, ImageReading
from gaussmarker.verification.stills import Contents
from gaussmarker_app.services.backend import Backend
from gaussmarker_app.services.limits import MB, RateLimit, UnavailableError

# A video counts as one image for each of these, whichever comes to more.
SECONDS_AN_IMAGE, PIXELS_AN_IMAGE = 4, 300_000_000


def _for_a_client(advice: str) -> str:
    """Advice is worded for the command, and only the operator can choose a model."""
    return advice.replace("--thorough", "thorough=true").replace("; add --model.", ".")


def told(result: FileResult, *, public: bool) -> dict[str, Any]:
    """The fields of `verify --json`, or the few that a stranger may have."""
    if public:
        said = PublicReading.of(result.reading).as_json() if result.reading is not None else {}
        answer = {"path": result.path, "status": result.status, **said, "error": result.error}
    else:
        answer = result.as_json()
    for name in answer.keys() & {"caveat", "meaning"}:
        answer[name] = answer[name] and _for_a_client(answer[name])
    return answer


def _images_in(clip: Clip) -> int:
    """As many as take about as long to verify."""
    pixels = clip.count * clip.size.width * clip.size.height
    return math.ceil(max(clip.seconds / SECONDS_AN_IMAGE, pixels / PIXELS_AN_IMAGE))


def count_every_image(file: bytes | Path, limit: RateLimit, account: str) -> None:
    """Turn the one image that a file has cost into one for each page, picture and stretch of video.

    A file that this puts over the rate costs nothing, so that Retry-After holds for it.
    """
    try:
        count = _images_in(open_clip(file)) if is_clip(file) else Contents(file).count
    except ImageError:  # Verifying it will say why.
        return
    if count > 1:
        limit.refund(account)
        limit.spend(account, count)


class VerifyService:
    """Verifies uploads within the server's limits, and says as much as the visitor may know."""

    def __init__(self, space: Backend) -> None:
        self._space, self._public = space, space.settings.public
        self.setup = space.verifier.setup()

    def reading(
        self, source: bytes | Path, *, name: str, public: bool, **search: Any
    ) -> ImageReading:
        """`search` is for `Verifier.verify`. An `ImageError` gives `name`, and none of our folders."""
        try:
            return self._space.verifier.verify(source, **search)
        except ImageError as error:
            raise error.of(name) from None
        except UserError as error:
            if not public:
                raise
            terminal.note(str(error))  # It may name the ledger or the model's folder.
            raise UnavailableError from None

    def admit(self, address: str, upload: bytes | Path) -> None:
        """Count a file against a stranger's rate."""
        if self._public:
            self._space.image_limit.spend(address)
            count_every_image(upload, self._space.image_limit, address)

    def reading_of_upload(self, path: Path) -> ImageReading:
        """By the thorough search, which is the page's."""
        most = self._space.settings.image_mb
        if path.stat().st_size > most * MB:
            raise ImageError(f"it is over {most} MB; save a smaller copy", path.name)
        return self.reading(path, name=path.name, public=self._public, thorough=True)

    def as_json(self, result: FileResult) -> dict[str, Any]:
        """`path` is called `name`, or gradio_client would take the answer for a file to fetch."""
        # A record's text may hold a lone surrogate, which Gradio's JSON cannot.
        text = json.dumps(told(result, public=self._public), ensure_ascii=False)
        fields = json.loads(text.encode(errors="replace"))
        return {"name": fields.pop("path"), **fields}
