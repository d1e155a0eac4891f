"""The pictures that a job leaves in its folder for its page, and those that a visit holds."""

from dataclasses import dataclass
from pathlib import Path
from types import NoneType

from PIL import Image

from gaussmarker._common.images import read_image
from gaussmarker.errors import ImageError
from gaussmarker_app.services.jobs import Job, Jobs, Upload
from gaussmarker_app.services.visits import Visit
from gaussmarker_app.services.workers import Workers

LONGEST_SIDE = 1280
LONGEST_EXACT = 256


@dataclass(frozen=True)
class Picture:
    file: str
    width: int
    height: int


def fitted(image: Image.Image, side: int = LONGEST_SIDE) -> Image.Image:
    """A copy that is no larger than a page needs."""
    copy = image.copy()
    copy.thumbnail((side, side), Image.Resampling.LANCZOS)
    return copy


def save_picture(image: Image.Image, folder: Path, name: str) -> Picture:
    """Small pictures are not compressed."""
    shown = fitted(image)
    if max(shown.size) <= LONGEST_EXACT:
        shown.save(folder / (file := f"{name}.png"), compress_level=1)
    else:
        shown.save(folder / (file := f"{name}.jpg"), quality=95, subsampling=0)
    return Picture(file, *shown.size)


class HeldPicture:
    """The one picture of a visit that later jobs start from, such as the one to stress."""

    def __init__(self, name: str, workers: Workers) -> None:
        self.jobs = Jobs(name, NoneType, Picture, _thumbnail, workers)

    def of(self, visit: Visit) -> Job[None, Picture] | None:
        return next(reversed(self.jobs.listed(visit)), None)

    def replace(self, visit: Visit, upload: Upload) -> None:
        """A file that is no picture is refused, and the last one stays."""
        try:
            read_image(upload.file.read())
        except ImageError as error:
            raise error.of(upload.name) from None
        with self.jobs.lock:
            self.jobs.clear(visit, but=self.jobs.add(visit, upload.name, None, [upload]))


def _thumbnail(job: Job[None, Picture]) -> Picture:
    assert job.upload
    return save_picture(fitted(read_image(job.upload), LONGEST_EXACT), job.made, "held")
